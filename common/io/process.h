/* Runs a program without blocking, and collects its output. */
#pragma once

#include "drover/base.h"

struct process_request {
    const char *const *argv;        /* up to a NULL; argv[0] is looked up in PATH */
    const char *const *environment; /* "NAME=value", up to a NULL, over our own */
    bool interactive;               /* it shares our standard input and error */
    millis timeout;
};

struct process_result {
    const char *error; /* NULL if it exited with 0 */
    bool not_found;
    struct span out, err; /* at most 1 MiB each */
};

typedef void process_fn(void *data, const struct process_result *result);

/* Calls back once, later. The process is valid until then. */
struct process;
struct process *process_run(const struct process_request *request, process_fn *on_exit, void *data);
void process_cancel(struct process *process); /* kills it; accepts NULL */
