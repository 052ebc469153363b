/* The frame of the drover command. A command is one file, and one line in main.c's table. */
#pragma once

#include "drover/flags.h"
#include "drover/kube.h"

struct invocation;

struct command {
    const char *name, *summary;
    const char *usage;    /* what follows the name; NULL: "[flags]" */
    const char *examples; /* whole lines, indented by two spaces */
    bool hidden;
    int (*run)(struct invocation *); /* returns the exit code */
};

extern const struct command crds_command, fleet_command, reference_command, render_command;

struct invocation {
    const struct command *command;
    int argc;
    char **argv; /* without the command's name */

    const char *kubeconfig, *context, *namespace; /* kubectl's flags; NULL where not given */
    int exit_code;                                /* after command_parse has returned false */

    struct kube_config *config;
    struct kube_client *client;
};

/*
 * Reads the command's own flags (or NULL) and kubectl's. `arguments` is NULL if it takes none.
 * Returns true to go on; else it has printed help or an error, and has set `exit_code`.
 */
bool command_parse(struct invocation *call, const struct flag *flags, struct flag_list *arguments);

/* Prints one line on standard error, and returns EXIT_FAILURE. */
int command_fail(const char *pattern, ...) PRINTF(1, 2);

/* A client that lives until the command returns, or NULL once the cause is printed. */
struct kube_client *command_connect(struct invocation *call);

/* That of -n, else that of the context if connected, else "default". */
const char *command_namespace(const struct invocation *call);

int command_run(struct invocation *call); /* and releases what the command opened */
