/* The frame of the drover command. A command is one line in the table of commands.c. */
#pragma once

#include "drover/flags.h"
#include "drover/kube.h"

struct invocation;
struct api_kind;

struct command {
    const char *name; /* may be two words: "rollout status" */
    const char *summary;
    const char *usage;               /* what follows the name; NULL: "[flags]" */
    const char *examples;            /* whole lines, indented by two spaces */
    const struct api_kind *argument; /* the kind that its first argument names, for completion */
    bool hidden;
    /* Returns the exit code. It does nothing before command_parse: completion runs it that far. */
    int (*run)(struct invocation *);
};

extern const struct command *const commands[]; /* up to a NULL */

struct invocation {
    const struct command *command;
    int argc;
    char **argv; /* without the command's name */

    const char *kubeconfig, *context, *namespace; /* kubectl's flags; NULL where not given */
    int exit_code;                                /* after command_parse has returned false */

    /* If set, command_parse only shows it the flags, and returns false. */
    void (*inspect)(struct invocation *, const struct command_line *);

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
bool command_open(struct invocation *call, struct error *error); /* the same, in silence */

/* That of -n, else that of the kubeconfig's context, else "default". */
const char *command_namespace(struct invocation *call);

/*
 * Finds the command that the words name, the longer name first, and takes its name out of them.
 * As with kubectl, that program's flags may come first. NULL if there is none.
 */
const struct command *command_take(int *argc, char **argv);
int command_word(int argc, char **argv, int from); /* the next that is not such a flag, or argc */

int command_run(struct invocation *call); /* and releases what the command opened */
