/* The frame of the drover command. A command is one line in the table of commands.c. */
#pragma once

#include "cli/screen.h"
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
    struct flag_list words;                       /* the arguments that are no flags */
    int exit_code;                                /* after command_parse has returned false */
    struct error error;                           /* of the last call that failed */

    /* If set, command_parse only shows it the flags, and returns false. */
    void (*inspect)(struct invocation *, const struct command_line *);

    struct screen screen; /* standard output */
    struct kube_config *config;
    struct kube_client *client;
};

/*
 * Reads the command's own flags (or NULL) and kubectl's, and its words: so many, or ANY_NUMBER.
 * `needs` names them for whoever gives another number. Returns true to go on; else it has printed
 * help or an error, and has set `exit_code`.
 */
#define ANY_NUMBER (-1)
bool command_parse(struct invocation *call, const struct flag *flags, int words, const char *needs);

/* Each prints one line on standard error. The last two return EXIT_FAILURE. */
void command_say(const char *pattern, ...) PRINTF(1, 2);
int command_fail(const char *pattern, ...) PRINTF(1, 2);
int command_give_up(const struct invocation *call); /* for its `error` */

bool command_open(struct invocation *call); /* its `client`, which lives until it returns */

/* That of -n, else that of the kubeconfig's context, else "default". */
const char *command_namespace(struct invocation *call);

/*
 * Finds the command that the words name, the longer name first, and takes its name out of them.
 * As with kubectl, that program's flags may come first. NULL if there is none.
 */
const struct command *command_take(int *argc, char **argv);
int command_word(int argc, char **argv, int from); /* the next that is not such a flag, or argc */

int command_run(struct invocation *call); /* and releases what the command opened */
