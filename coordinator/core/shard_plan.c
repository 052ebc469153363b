#include "coordinator/core/shard_plan.h"

#include "coordinator/core/placement.h"

#define SILENT_AFTER (4 * HEARTBEAT_INTERVAL)
/* Long enough for every worker to find the API server again after an outage. */
#define CUT_OFF_PATIENCE (10 * SECONDS)
/* Workers that start together are placed together, though no stream of them delays it for long. */
#define JOINS_SETTLE (1 * SECONDS)
#define JOINS_SETTLE_AT_MOST (3 * SECONDS)
#define EVEN_OUT_INTERVAL (1 * SECONDS)

static enum worker_state state_of(const struct worker *worker, millis now)
{
    if (!worker->heard)
        return WORKER_EXPECTED;
    if (worker->beat.leaving)
        return WORKER_LEAVING;
    if (now - worker->heard_at > SILENT_AFTER)
        return WORKER_SILENT;
    if (!worker->beat.reaches_api || now - worker->listened_at > 2 * SILENT_AFTER)
        return WORKER_CUT_OFF;
    return WORKER_ACTIVE;
}

struct roll_call {
    struct worker *active[WORKERS_MAX];
    int count;
    struct shard_set planned;
    bool in_doubt; /* shards are planned for a worker that may or may not recover */
    bool awaited;  /* one of those is due at any moment, since the term has just begun */
    millis first_join, last_join;
};

static bool has_outstayed(const struct grants *grants, const struct worker *worker, millis now)
{
    return now - MAX(worker->fit_at, grants->nobody_fit_at) >= CUT_OFF_PATIENCE;
}

static void call_roll(struct grants *grants, millis now, struct roll_call *roll)
{
    each_worker(worker, grants) {
        enum worker_state state = state_of(worker, now);
        if (state == WORKER_ACTIVE) {
            worker->fit_at = now;
            roll->active[roll->count++] = worker;
            roll->first_join = MIN(roll->first_join, worker->joined_at);
            roll->last_join = MAX(roll->last_join, worker->joined_at);
        } else if (state == WORKER_LEAVING || shards_empty(worker->planned)) {
            worker->planned = (struct shard_set){ 0 };
        } else if (state == WORKER_CUT_OFF && has_outstayed(grants, worker, now)) {
            note_to(&grants->io, WARN, "moving the shards of a worker that is cut off", "worker",
                    worker->identity, "from",
                    worker->beat.reaches_api ? "the leader's answers" : "the API server");
            worker->planned = (struct shard_set){ 0 };
        } else {
            roll->in_doubt = true;
            roll->awaited |= state == WORKER_EXPECTED && now - worker->fit_at < JOINS_SETTLE;
        }
        roll->planned = shards_either(roll->planned, worker->planned);
    }
    if (!roll->count)
        grants->nobody_fit_at = now;
}

static void place(const struct roll_call *roll, const struct store *store,
                  struct shard_set unplaced)
{
    struct shard_set shares[roll->count];
    for (int i = 0; i < roll->count; i++)
        shares[i] = roll->active[i]->planned;
    struct placement placement = { store->clusters, shares, roll->count };
    if (shards_empty(unplaced))
        placement_even_out(&placement);
    else
        placement_fill(&placement, unplaced);
    for (int i = 0; i < roll->count; i++)
        roll->active[i]->planned = shares[i];
}

void plan_update(struct grants *grants, const struct store *store, millis now)
{
    struct roll_call roll = { .first_join = NEVER };
    call_roll(grants, now, &roll);
    if (!roll.count || roll.awaited)
        return;
    bool settled = now - roll.last_join >= JOINS_SETTLE;

    struct shard_set known;
    memset(&known, 0xff, sizeof known);
    known = shards_without(known, grants->unknown);
    struct shard_set unplaced = shards_without(known, roll.planned);
    if (!shards_empty(unplaced)) {
        if (settled || now - roll.first_join >= JOINS_SETTLE_AT_MOST)
            place(&roll, store, unplaced);
        return;
    }

    bool informed = shards_empty(shards_without(grants->unknown, roll.planned)) && !roll.in_doubt &&
                    !store_awaited_kind(store);
    if (informed && settled && now >= grants->even_out_at) {
        place(&roll, store, unplaced);
        grants->even_out_at = now + EVEN_OUT_INTERVAL;
    }
}

struct shard_map *plan_map(const struct grants *grants, const struct store *store, millis now,
                           bool last)
{
    struct shard_map *map = shard_map_new(grants->count);
    map->count = 0;
    each_worker(worker, grants) {
        if (worker->beat.leaving && shards_empty(worker_title(worker)))
            continue;
        struct shard_set held = shards_both(worker->granted, worker->beat.held);
        struct map_entry *entry = &map->entries[map->count++];
        memcpy(entry->identity, worker->identity, sizeof entry->identity);
        entry->seat = worker->seat;
        entry->planned = worker->planned;
        entry->handed_over = last ? worker_title(worker) : (struct shard_set){ 0 };
        entry->state = state_of(worker, now);
        entry->shards = shards_count(&held);
        entry->clusters = clusters_in(store->clusters, held);
        entry->queue_depth = (int)MIN(worker->beat.queue_depth, INT32_MAX);
    }
    return map;
}
