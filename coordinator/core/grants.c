#include "coordinator/core/grants.h"

static struct worker *add_worker(struct grants *grants, millis now)
{
    struct worker *worker = xcalloc(1, sizeof *worker);
    worker->listened_at = worker->fit_at = now;
    /* A seat that was forgotten and comes back must never see a frame number twice. */
    feed_start(&worker->feed, (uint64_t)now << 20);
    grants->workers[grants->count++] = worker;
    return worker;
}

void grants_begin(struct grants *grants, struct grants_io io, millis now, millis others_until,
                  const struct shard_map *inherited)
{
    *grants = (struct grants){ .io = io, .others_until = others_until, .nobody_fit_at = now };
    memset(&grants->unknown, 0xff, sizeof grants->unknown);
    for (int i = 0; i < inherited->count; i++) {
        const struct map_entry *entry = &inherited->entries[i];
        if (shards_empty(shards_either(entry->planned, entry->handed_over)))
            continue;
        struct worker *worker = add_worker(grants, now);
        memcpy(worker->identity, entry->identity, sizeof worker->identity);
        worker->seat = entry->seat;
        worker->planned = entry->planned;
        worker->handed_over = entry->handed_over;
    }
}

void grants_end(struct grants *grants)
{
    each_worker(worker, grants)
        free(worker);
    grants->count = 0;
}

struct shard_set worker_title(const struct worker *worker)
{
    return shards_either(shards_either(worker->assigned, worker->storing),
                         shards_either(worker->granted, worker->revoking));
}

/*
 * A worker that follows this term takes no grant from another, and no other term can store a move
 * any more. So a shard that it holds is its alone, whatever the inherited map says.
 */
static void confirm(struct grants *grants, struct worker *holder, struct shard_set shards)
{
    shards = shards_both(shards, grants->unknown);
    if (shards_empty(shards))
        return;
    grants->unknown = shards_without(grants->unknown, shards);
    grants->used = shards_either(grants->used, shards);
    each_worker(worker, grants)
        worker->planned = shards_without(worker->planned, shards);
    holder->planned = shards_either(holder->planned, shards);
    holder->granted = shards_either(holder->granted, shards);
}

static void join(struct grants *grants, struct worker *worker, struct seat seat,
                 const struct heartbeat *beat)
{
    /* The Lease may be an old copy. Only a worker that came straight from its writer can tell. */
    if (beat->vouches && seat.session == worker->seat.session + 1)
        confirm(grants, worker, worker->handed_over);
    worker->seat = seat;
    copy_printable(worker->identity, sizeof worker->identity, beat->identity);

    bool namesake = false;
    each_worker(other, grants)
        namesake |=
            other->heard && !other->beat.leaving && equal(other->identity, worker->identity);
    worker->heard = true;
    note_to(&grants->io, INFO, "worker joined", "worker", worker->identity, "shards",
            log_number(shards_count(&beat->held)), "note",
            namesake ? "another process has or had this identity" : NULL);
}

static struct worker *find(const struct grants *grants, struct seat seat)
{
    each_worker(worker, grants)
        if (worker->heard ? seat_equal(worker->seat, seat) : worker->seat.nonce == seat.nonce)
            return worker;
    return NULL;
}

struct worker *grants_heard(struct grants *grants, millis now, struct seat seat,
                            const struct heartbeat *beat)
{
    struct worker *worker = find(grants, seat);
    if (!worker && grants->count < WORKERS_MAX) {
        worker = add_worker(grants, now);
        worker->joined_at = now;
    }
    if (!worker || beat->sequence <= worker->beat.sequence)
        return NULL;
    if (!worker->heard)
        join(grants, worker, seat, beat);
    if (beat->leaving && !worker->beat.leaving)
        note_to(&grants->io, INFO, "worker left", "worker", worker->identity, "cause", "stopping");
    if (beat->epoch != worker->beat.epoch)
        worker->listened_at = now;

    worker->beat = *beat;
    worker->beat.identity = worker->identity;
    worker->heard_at = now;
    worker->grant_due = true;
    confirm(grants, worker, beat->held);
    return worker;
}

/* A heartbeat is sent before it is heard, so the grants that answer it have ended by then. */
static millis last_grant_ends(const struct grants *grants, const struct worker *worker)
{
    millis own_until = worker->heard ? worker->heard_at + GRANT_DURATION + DRIFT_MARGIN : 0;
    return MAX(own_until, grants->others_until);
}

static void set_free(struct grants *grants, struct shard_set *from, struct shard_set shards)
{
    grants->free = shards_either(grants->free, shards);
    *from = shards_without(*from, shards);
}

static struct shard_set released_by(const struct worker *worker)
{
    const struct heartbeat *beat = &worker->beat;
    /* Until it has taken the last grant that had them, that grant may yet arrive. */
    bool settled = beat->epoch >= worker->revoked_epoch || beat->leaving;
    struct shard_set in_use = shards_either(beat->held, beat->draining);
    return settled ? shards_without(worker->revoking, in_use) : (struct shard_set){ 0 };
}

static void drop(struct grants *grants, int index)
{
    struct worker *worker = grants->workers[index];
    if (!worker->beat.leaving)
        note_to(&grants->io, WARN, "worker left", "worker", worker->identity, "cause",
                "silent until its grant had ended");
    grants->free = shards_either(grants->free, worker_title(worker));
    free(worker);
    grants->count--;
    memmove(&grants->workers[index], &grants->workers[index + 1],
            (grants->count - index) * sizeof *grants->workers);
}

void grants_expire(struct grants *grants, millis now)
{
    if (now >= grants->others_until)
        set_free(grants, &grants->unknown, grants->unknown);
    for (int i = grants->count - 1; i >= 0; i--) {
        struct worker *worker = grants->workers[i];
        if (now >= last_grant_ends(grants, worker))
            drop(grants, i);
        else if (!shards_empty(worker->revoking))
            set_free(grants, &worker->revoking,
                     now >= worker->revoked_until ? worker->revoking : released_by(worker));
    }
}

static void take_back_unplanned(struct grants *grants, struct worker *worker)
{
    if (shards_empty(shards_without(worker_title(worker), worker->planned)))
        return;
    set_free(grants, &worker->assigned, shards_without(worker->assigned, worker->planned));
    set_free(grants, &worker->storing, shards_without(worker->storing, worker->planned));

    struct shard_set going = shards_without(worker->granted, worker->planned);
    if (shards_empty(going))
        return;
    worker->granted = shards_without(worker->granted, going);
    worker->revoking = shards_either(worker->revoking, going);
    worker->revoked_epoch = worker->epoch;
    worker->revoked_until = last_grant_ends(grants, worker);
    worker->grant_due = true;
    set_free(grants, &worker->revoking, released_by(worker));
}

void grants_follow_plan(struct grants *grants)
{
    each_worker(worker, grants)
        take_back_unplanned(grants, worker);
    if (shards_empty(grants->free))
        return;
    each_worker(worker, grants) {
        if (!worker->heard)
            continue;
        struct shard_set coming = shards_both(worker->planned, grants->free);
        grants->free = shards_without(grants->free, coming);
        worker->assigned = shards_either(worker->assigned, coming);
    }
}

millis grants_wake_at(const struct grants *grants)
{
    millis at = shards_empty(grants->unknown) ? NEVER : grants->others_until;
    each_worker(worker, grants) {
        at = MIN(at, last_grant_ends(grants, worker));
        if (!shards_empty(worker->revoking))
            at = MIN(at, worker->revoked_until);
    }
    return at;
}

struct grant grants_issue(struct grants *grants, struct worker *worker)
{
    worker->grant_due = false;
    worker->epoch = ++grants->epoch;
    return (struct grant){ .epoch = worker->epoch,
                           .sequence = worker->beat.sequence,
                           .sent_at = worker->beat.sent_at,
                           .frame = worker->feed.sent,
                           .shards = worker->granted };
}

bool grants_need_storing(const struct grants *grants)
{
    each_worker(worker, grants)
        if (!shards_empty(shards_either(worker->assigned, worker->storing)))
            return true;
    return false;
}

void grants_storing(struct grants *grants)
{
    each_worker(worker, grants) {
        worker->storing = shards_either(worker->storing, worker->assigned);
        worker->assigned = (struct shard_set){ 0 };
    }
}

/* The write proves that this term was still the only one when the shards had become free. */
void grants_stored(struct grants *grants)
{
    each_worker(worker, grants) {
        if (shards_empty(worker->storing))
            continue;
        struct shard_set moved = shards_both(worker->storing, grants->used);
        grants->moves += shards_count(&moved);
        grants->used = shards_either(grants->used, worker->storing);
        worker->granted = shards_either(worker->granted, worker->storing);
        note_to(&grants->io, INFO, "shards granted", "worker", worker->identity, "new",
                log_number(shards_count(&worker->storing)), "shards",
                log_number(shards_count(&worker->granted)));
        worker->storing = (struct shard_set){ 0 };
        worker->grant_due = true;
    }
}
