/*
 * A worker's clusters: by name, by namespace and by shard. Facts from the feed (feed.c) and from
 * the informers (children.c) go to their clusters here, and the queue learns whose pass is due and
 * whose must wait. No I/O. Text is only borrowed.
 */
#pragma once

#include <uthash.h>

#include "drover/limits.h"
#include "worker/schedule/queue.h"
#include "worker/schedule/watch_progress.h"

#define PASS_RESULTS (PASS_STALLED + 1)

/* Of children and references: what each cluster may hold, and what a namespace may beyond that. */
#define CLUSTER_ALLOWANCE (128 << 10)
#define NAMESPACE_ALLOWANCE (16 << 20)
#define MOST_CHILDREN 10000 /* of one cluster */
#define RELIST_AFTER (2 * MINUTES)

/* A namespace, for as long as it has slots. */
struct space {
    UT_hash_handle hh;
    struct lane lane;
    struct slot *slots;
    int referrers;    /* slots whose clusters have references */
    size_t excess;    /* the sum of its slots' */
    bool has_dropped; /* children of a name without a resource */
    char name[];
};

/* A cluster's state and its bookkeeping. Any roster_* call that is given a fact may free an empty
 * one. */
struct slot {
    struct ticket ticket;
    struct cluster_state *state;
    struct space *space;
    const char *name;
    int shard;
    uint64_t incarnation; /* tells it from an earlier slot of the same name */

    int requests_out, blocking_out;
    bool has_passed, has_references, is_probed;
    enum pass_result result; /* of the last pass */

    struct fed_fact *staged; /* a snapshot, and whatever was fed after it */
    bool staged_is_whole;
    uint64_t *children; /* their fingerprints */
    size_t child_count;
    size_t excess;    /* bytes beyond its allowance */
    millis relist_at; /* not 0: it is parked until then, for holding too much */
    bool was_relisted;

    UT_hash_handle hh;
    struct slot *shard_prev, *shard_next, *space_prev, *space_next;
    char key[]; /* namespace/name */
};

/* Starts zeroed but for its clock. */
struct roster {
    millis (*clock)(void);
    void (*before_pass)(const struct slot *); /* may be NULL */
    struct queue queue;
    struct watch_progress progress;
    struct shard_set fed;         /* a snapshot has ended */
    struct shard_set in_snapshot; /* one has begun, and not ended */
    struct shard_set open;        /* fed and listed: passes may run */
    millis expired_at;            /* when an open shard last had to be listed again */

    millis next_relist_at[SHARD_COUNT]; /* the earliest, for a namespace past its allowance */

    struct slot *slots, *by_shard[SHARD_COUNT];
    struct space *spaces;
    uint64_t incarnations;
    long probed; /* slots whose databases get health checks */
};

void roster_free(struct roster *roster);

void roster_gain(struct roster *roster, struct shard_set shards);
void roster_lose(struct roster *roster, struct shard_set shards); /* frees their clusters */
struct shard_set roster_next_batch(const struct roster *roster);

struct slot *roster_find(const struct roster *roster, const char *key);
struct space *roster_find_space(const struct roster *roster, const char *namespace);

/* Runs the pass that is next, and returns its slot, or NULL if none may run. Each of the requests
 * must come back through roster_answer, unless the shard is lost first. */
struct slot *roster_pass(struct roster *roster, const struct environment *environment,
                         struct instant now, struct effects *effects);
void roster_answer(struct roster *roster, struct slot *slot, const struct request *request,
                   struct reply reply, struct instant now);

/* A Secret or ConfigMap changed. A NULL namespace and name mean that any may have. */
void roster_reference_changed(struct roster *roster, enum kind kind, const char *namespace,
                              const char *name);

/* The feed, as link.h describes it. */
void roster_begin_snapshot(struct roster *roster, int shard);
void roster_end_snapshot(struct roster *roster, int shard);
void roster_put(struct roster *roster, const struct resource *resource);
void roster_remove(struct roster *roster, const struct resource *resource);

/* Lists and watches. No blocking request of the batch may be out when its list begins. Beginning
 * again starts over. Returns the shards to ask for, which may be none. */
struct shard_set roster_begin_list(struct roster *roster, enum kind kind, struct shard_set batch);
void roster_list_item(struct roster *roster, enum kind kind, struct span object);
void roster_end_list(struct roster *roster, enum kind kind, int64_t version);
void roster_expire(struct roster *roster, enum kind kind);

enum sighting { CHILD_ADDED, CHILD_CHANGED, CHILD_DELETED };
void roster_child_event(struct roster *roster, enum kind kind, enum sighting sighting,
                        struct span object, int64_t version);
