/*
 * Takes listed and watched children to the clusters that their labels name. An edit of those labels
 * arrives as an ordinary change, so each slot remembers the fingerprints of its children: one that
 * turns up under other labels is taken from the cluster that had it.
 */
#include <stdio.h>

#include "drover/scan.h"
#include "worker/schedule/roster_internal.h"

struct origin {
    char *namespace;
    char *cluster; /* NULL unless the labels name a cluster and its shard */
    int shard;
    uint64_t fingerprint;
};

static void origin_free(struct origin *origin)
{
    free(origin->namespace);
    free(origin->cluster);
}

#define START_UP_LULL (1 * SECONDS) /* in which the news of starting pods share a pass */
#define FINGERPRINT_KIND_MASK UINT64_C(0xff)

static struct origin read_origin(enum kind kind, struct span object)
{
    struct span name = { 0 }, namespace = { 0 }, labels = { 0 }, key, value;
    struct span rest = scan_into(object, "metadata");
    while (!(name.data && namespace.data && labels.data) && scan_next_field(&rest, &key, &value)) {
        name = span_is(key, "name") ? value : name;
        namespace = span_is(key, "namespace") ? value : namespace;
        labels = span_is(key, "labels") ? value : labels;
    }

    uint64_t hash = hash_bytes(HASH_START, name.data, name.length);
    struct origin origin = { .namespace = scan_string(namespace),
                             .fingerprint = (hash & ~FINGERPRINT_KIND_MASK) | kind };
    auto_free char *cluster = scan_string(scan_at(labels, LABEL_CLUSTER));
    if (!origin.namespace || is_empty(cluster))
        return origin;
    char digits[12];
    origin.shard = shard_of(origin.namespace, cluster);
    snprintf(digits, sizeof(digits), "%d", origin.shard);
    if (scan_is(scan_at(labels, LABEL_SHARD), digits))
        origin.cluster = TAKE(cluster);
    return origin;
}

static uint64_t *find_fingerprint(const struct slot *slot, uint64_t fingerprint)
{
    for (size_t i = 0; i < slot->child_count; i++)
        if (slot->children[i] == fingerprint)
            return &slot->children[i];
    return NULL;
}

static void forget_fingerprints(struct slot *slot, enum kind kind)
{
    size_t kept = 0;
    for (size_t i = 0; i < slot->child_count; i++)
        if ((slot->children[i] & FINGERPRINT_KIND_MASK) != kind)
            slot->children[kept++] = slot->children[i];
    slot->child_count = kept;
}

static bool give_child(struct slot *slot, enum kind kind, uint64_t fingerprint, struct span object)
{
    if (slot->relist_at)
        return false;
    if (!find_fingerprint(slot, fingerprint)) {
        slot->children = xrealloc(slot->children, (slot->child_count + 1) * sizeof(fingerprint));
        slot->children[slot->child_count++] = fingerprint;
    }
    return state_put_child(slot->state, kind, object);
}

static void take_child(struct roster *roster, struct slot *slot, enum kind kind,
                       uint64_t fingerprint, struct span object)
{
    uint64_t *known = find_fingerprint(slot, fingerprint);
    if (known)
        *known = slot->children[--slot->child_count];
    if (state_remove_child(slot->state, kind, object))
        slot_changed(roster, slot);
    slot_settle(roster, slot);
}

/* Lists ---------------------------------------------------------------------------------------- */

struct shard_set roster_begin_list(struct roster *roster, enum kind kind, struct shard_set batch)
{
    struct shard_set listing = progress_begin_list(&roster->progress, kind, batch);
    each_shard(shard, &listing) {
        each_slot_of_shard(slot, roster, shard) {
            assert(!slot->blocking_out);
            forget_fingerprints(slot, kind);
            state_begin_list(slot->state, kind);
        }
    }
    return listing;
}

void roster_list_item(struct roster *roster, enum kind kind, struct span object)
{
    CLEANUP(origin_free) struct origin origin = read_origin(kind, object);
    if (!origin.cluster || !shards_have(&roster->progress.kinds[kind].listing, origin.shard))
        return;
    struct slot *slot = slot_obtain(roster, origin.namespace, origin.cluster);
    give_child(slot, kind, origin.fingerprint, object);
    slot_settle(roster, slot);
}

void roster_end_list(struct roster *roster, enum kind kind, int64_t version)
{
    each_shard(shard, &roster->progress.kinds[kind].listing) {
        each_slot_of_shard(slot, roster, shard) {
            state_end_list(slot->state, kind);
            slot_settle(roster, slot);
        }
    }
    progress_end_list(&roster->progress, kind, version);
    roster_review_shards(roster);
}

void roster_expire(struct roster *roster, enum kind kind)
{
    progress_expire(&roster->progress, kind);
    roster->expired_at = roster->clock();
    roster_review_shards(roster);
}

/* Watches -------------------------------------------------------------------------------------- */

static void take_from_former_owner(struct roster *roster, enum kind kind,
                                   const struct origin *origin, struct span object, int64_t version)
{
    struct space *space = origin->namespace ? roster_find_space(roster, origin->namespace) : NULL;
    if (!space)
        return;
    each_slot_of_space(slot, space)
        if (find_fingerprint(slot, origin->fingerprint) &&
            progress_is_news(&roster->progress, kind, slot->shard, version))
            take_child(roster, slot, kind, origin->fingerprint, object);
}

static void note_change(struct roster *roster, struct slot *slot, enum kind kind)
{
    if (state_can_wait(slot->state, kind))
        queue_wake_by(&roster->queue, &slot->ticket, roster->clock() + START_UP_LULL);
    else
        slot_changed(roster, slot);
}

void roster_child_event(struct roster *roster, enum kind kind, enum sighting sighting,
                        struct span object, int64_t version)
{
    CLEANUP(origin_free) struct origin origin = read_origin(kind, object);
    bool is_news =
        origin.cluster && progress_is_news(&roster->progress, kind, origin.shard, version);
    struct slot *slot = is_news ? slot_find(roster, origin.namespace, origin.cluster) : NULL;

    if (sighting == CHILD_CHANGED && !(slot && find_fingerprint(slot, origin.fingerprint)))
        take_from_former_owner(roster, kind, &origin, object, version);

    if (sighting == CHILD_DELETED) {
        if (slot)
            take_child(roster, slot, kind, origin.fingerprint, object);
    } else if (is_news) {
        if (!slot)
            slot = slot_obtain(roster, origin.namespace, origin.cluster);
        if (give_child(slot, kind, origin.fingerprint, object))
            note_change(roster, slot, kind);
        slot_settle(roster, slot);
    }
    progress_advance(&roster->progress, kind, version);
}
