/* A daemon that the benchmark has started, and signals by its pid. It dies with the benchmark. */
#pragma once

#include <sys/types.h>

#include "bench/bench.h"

enum daemon_role { COORDINATOR, WORKER, GO_OPERATOR, DAEMON_ROLES };

struct child_process {
    struct child_process *next;
    enum daemon_role role;
    char *identity, *log_path;
    int http_port;
    pid_t pid;
    enum { RUNNING, FROZEN, STOPPING, KILLED, ENDED } state;
};

/* NULL if the run has failed. */
struct child_process *process_start(struct bench *b, enum daemon_role role, int number);
void process_free(struct child_process *process); /* kills it, unless it has ended */

/* SIGTERM, SIGKILL, SIGSTOP or SIGCONT. */
void process_signal(struct child_process *process, int signal_number);

/* Fails the run if it has ended unasked, or has stopped with an error. */
void process_reap(struct bench *b, struct child_process *process);

double process_cpu_seconds(const struct child_process *process);
double process_bytes(const struct child_process *process,
                     const char *field); /* of /proc/PID/status */

/* Runs the loop until its HTTP server answers. Returns the body of a 200, or NULL. */
char *process_get(const struct child_process *process, const char *path);

/* Adds up the series of a /metrics page that start with `prefix` and do not contain `except`. */
double metrics_sum(const char *page, const char *prefix, const char *except);
