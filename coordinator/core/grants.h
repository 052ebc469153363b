/*
 * Who may write for which shard, during one term. Each shard is in exactly one state:
 *
 *     unknown ── its holder shows itself ─────────────────────────┐
 *        │ other terms' grants have ended                         ▼
 *        ▼                                                     granted
 *      free ──► assigned ──► storing ── the map is stored ───►    │
 *        ▲                                                        ▼ planned for another
 *        └───── a heartbeat shows it released, or its ─────── revoking
 *               last grant must have ended
 *
 * The plan says where shards should be. It is free to change: safety rests on these states alone.
 */
#pragma once

#include "coordinator/core/feed.h"
#include "drover/lease.h"

struct worker {
    struct seat seat;
    char identity[IDENTITY_SIZE];
    bool heard; /* in this term; else it only stands for an entry of the inherited map */
    struct heartbeat beat;
    millis joined_at, heard_at;
    millis listened_at; /* when it last showed that grants reach it */
    millis fit_at;      /* when it last could have done its work */

    struct shard_set planned;
    struct shard_set handed_over; /* by the last leader, if the worker vouches for it */
    struct shard_set assigned, storing, granted, revoking;
    uint64_t epoch, revoked_epoch; /* of its last grant; of the last with a revoking shard */
    millis revoked_until;
    bool grant_due;

    uint64_t route;
    struct feed feed;
};

struct grants_io {
    note_fn *note;
    void *user;
};

struct grants {
    struct grants_io io;
    struct worker *workers[WORKERS_MAX];
    int count;
    struct shard_set unknown, free;
    struct shard_set used; /* has had an owner */
    millis others_until;
    uint64_t epoch;

    millis nobody_fit_at, even_out_at;
    uint64_t moves; /* for the reader to clear */
};

#define each_worker(one, grants)                                                                   \
    for (struct worker *const *one##_at = (grants)->workers, *(one);                               \
         one##_at < (grants)->workers + (grants)->count && ((one) = *one##_at); one##_at++)

void grants_begin(struct grants *grants, struct grants_io io, millis now, millis others_until,
                  const struct shard_map *inherited);
void grants_end(struct grants *grants);

/* The sender; NULL if the heartbeat is not its newest, or the fleet is full. */
struct worker *grants_heard(struct grants *grants, millis now, struct seat seat,
                            const struct heartbeat *beat);

/* Frees what is safe to free. */
void grants_expire(struct grants *grants, millis now);
/* Takes each shard as far towards its planned worker as it can go. */
void grants_follow_plan(struct grants *grants);
millis grants_wake_at(const struct grants *grants);

/* Answers the worker's newest heartbeat. Only while the term's authority lasts. */
struct grant grants_issue(struct grants *grants, struct worker *worker);

bool grants_need_storing(const struct grants *grants);
void grants_storing(struct grants *grants); /* a write of the map is about to be sent */
void grants_stored(struct grants *grants);  /* it has succeeded */

/* Every shard that this worker may hold and no other can. */
struct shard_set worker_title(const struct worker *worker);
