/* The daemons under test, and what their Lease says of them. */
#pragma once

#include "bench/process.h"
#include "drover/lease.h"

struct fleet {
    struct child_process *processes; /* oldest first, ended ones too */
    int started[DAEMON_ROLES];
    struct kube_reader *watch;
    struct lease lease;
    struct shard_map *map;
    millis empowered_at;      /* when the Lease first let a running process work; 0: not yet */
    double idle_worker_bytes; /* its heap, before there were clusters */
    double worst_excess;      /* of the fullest worker over the mean, as a fraction */
};

#define each_running(process, b)                                                                   \
    for (struct child_process * (process) = (b)->fleet->processes; (process);                      \
         (process) = (process)->next)                                                              \
        if ((process)->state == RUNNING)

struct fleet *fleet_new(struct bench *b);
void fleet_free(struct fleet *fleet);

bool fleet_add(struct bench *b, enum daemon_role role);
bool fleet_check(struct bench *b); /* no daemon has ended unasked */
bool fleet_stop_workers(struct bench *b);
bool fleet_stop(struct bench *b);

/* Waits until a running coordinator leads, and the running workers alone hold every shard. */
bool fleet_settle(struct bench *b);

/* Thaws, starts and stops daemons until the fleet has its usual size, and waits until it idles. */
bool fleet_restore(struct bench *b);

/* These need a settled fleet. */
struct child_process *fleet_leader(struct bench *b);
struct child_process *fleet_fullest_worker(struct bench *b); /* also updates worst_excess */
struct shard_set fleet_shards_of(struct bench *b, const struct child_process *worker);

struct requests {
    double reads, writes;
};

/* Those that the running workers, or the baseline, have made, by their metrics. */
bool fleet_count_requests(struct bench *b, struct requests *requests);

double fleet_cpu_seconds(struct bench *b);
double fleet_bytes(struct bench *b, const char *field); /* as process_bytes, of all together */
double fleet_worker_bytes(struct bench *b);             /* the mean of their heaps */
