/*
 * Command lines, from tables that end with an empty row:
 *
 *     const struct flag flags[] = {
 *         { "output", 'o', "FORMAT", "what to print", .string = &output, .choices = "yaml|json" },
 *         { "wait", 0, "DURATION", "how long to wait", .duration = &wait },
 *         { 0 },
 *     };
 *
 * Accepts --name=value, --name value, -n value, -nvalue, --switch, --switch=false, arguments
 * between flags, and "--" to end the flags. What a target holds beforehand is its default.
 */
#pragma once

#include "drover/base.h"

/* Starts zeroed. The strings are borrowed from argv or the environment; a NULL follows them. */
struct flag_list {
    const char **items;
    size_t count;
};

void flag_list_free(struct flag_list *list);

struct flag {
    const char *name;
    char letter;            /* 0: no short form */
    const char *value_name; /* for --help; NULL for a switch */
    const char *help;

    /* Exactly one target. */
    const char **string;
    bool *boolean;
    int *integer;
    millis *duration;
    struct flag_list *list; /* the flag may be repeated */

    const char *choices; /* for a string: "text|json" */
    int min, max;        /* for an integer; a max of 0 means INT_MAX */
};

struct command_line {
    const char *program; /* "drover render" */
    const char *usage;   /* what follows it: "-f FILE [flags]"; default: "[flags]" */
    const char *summary;
    const struct flag *tables[4];
    bool environment;            /* DROVER_LOG_LEVEL sets --log-level, unless that is given */
    struct flag_list *arguments; /* NULL: none are allowed */
};

enum flags_result { FLAGS_OK, FLAGS_HELP, FLAGS_VERSION, FLAGS_BAD };

/* Skips argv[0], and prints nothing. */
enum flags_result flags_parse(const struct command_line *line, int argc, char **argv,
                              struct error *error);
char *flags_help(const struct command_line *line); /* call it while targets hold their defaults */

/* Parses, and returns true to go on. Else it has printed help, version or one line of error. */
bool flags_read(const struct command_line *line, int argc, char **argv, int *exit_code);
