/* The daemons under test, and what their Lease says of them. */
#pragma once

#include "bench/process.h"
#include "drover/lease.h"

#define COORDINATORS 2

struct fleet {
    struct child_process *processes; /* oldest first, ended ones too */
    int started[DAEMON_ROLES];
    struct kube_reflector *watch;
    struct lease lease;
    struct shard_map *map;
    double worst_excess; /* of the fullest worker over the mean, as a fraction */
};

#define each_running(process, b)                                                                   \
    for (struct child_process * (process) = (b)->fleet->processes; (process);                      \
         (process) = (process)->next)                                                              \
        if ((process)->state == RUNNING)

struct fleet *fleet_new(struct bench *b);
void fleet_free(struct fleet *fleet);

bool fleet_add(struct bench *b, enum daemon_role role);
bool fleet_check(struct bench *b); /* no daemon has ended unasked */
bool fleet_stop(struct bench *b);

/* Waits until a running coordinator leads, and the running workers alone hold every shard. */
bool fleet_settle(struct bench *b);

/* Thaws, starts and stops daemons until the fleet has its usual size, and waits until it idles. */
bool fleet_restore(struct bench *b);

/* These need a settled fleet. */
struct child_process *fleet_leader(struct bench *b);
struct child_process *fleet_fullest_worker(struct bench *b); /* also updates worst_excess */
struct shard_set fleet_shards_of(struct bench *b, const struct child_process *worker);

/* All the requests but GETs that the running workers have made, by their metrics. */
bool fleet_count_writes(struct bench *b, double *writes);
