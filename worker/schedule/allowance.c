/*
 * Keeps what a namespace holds of children and references within its allowance. A pass must not run
 * on a part of a cluster's children, so a cluster that is past it loses them all and is parked. Its
 * shard is listed again later, to see whether they fit by then.
 */
#include "worker/schedule/roster_internal.h"

#define TOO_HEAVY                                                                                  \
    "metadata.namespace: the objects that carry its clusters' labels, and the Secrets and "        \
    "ConfigMaps that their specs refer to, add up to more than the limit of 16 MiB"
#define TOO_MANY "metadata.name: more than the limit of 10000 objects carry this cluster's labels"

/* Returns whether it has grown. */
static bool count_excess(struct slot *slot)
{
    size_t weight = sizeof(*slot) + state_weight(slot->state), before = slot->excess;
    slot->excess = weight - MIN(weight, state_has_resource(slot->state) ? CLUSTER_ALLOWANCE : 0);
    slot->space->excess += slot->excess - before;
    return slot->excess > before;
}

void slot_weigh(struct roster *roster, struct slot *slot)
{
    size_t before = slot->excess;
    if (count_excess(slot) && slot->space->excess > NAMESPACE_ALLOWANCE / 2) {
        state_lighten(slot->state);
        count_excess(slot);
    }
    bool is_too_heavy = slot->excess > before && slot->space->excess > NAMESPACE_ALLOWANCE &&
                        (slot->child_count || state_has_references(slot->state));
    if (!is_too_heavy && slot->child_count <= MOST_CHILDREN)
        return;
    state_park(slot->state, is_too_heavy ? TOO_HEAVY : TOO_MANY);
    slot->child_count = 0;
    slot->relist_at = roster->clock() + RELIST_AFTER;
    slot->space->has_dropped |= !state_has_resource(slot->state);
    count_excess(slot);
    slot_changed(roster, slot);
}

bool slot_relist_if_due(struct roster *roster, struct slot *due, millis now)
{
    bool may_lack = due->space->has_dropped && !due->has_passed && !due->was_relisted;
    if (due->relist_at ? now < due->relist_at : !may_lack)
        return false;
    /* A list holds up the shard's other namespaces, so new clusters must share one. */
    if (now < roster->next_relist_at[due->shard]) {
        queue_wake_at(&roster->queue, &due->ticket, roster->next_relist_at[due->shard]);
        return true;
    }
    roster->next_relist_at[due->shard] = now + RELIST_AFTER;
    each_slot_of_shard(slot, roster, due->shard) {
        if (slot->relist_at)
            state_park(slot->state, NULL);
        slot->relist_at = 0;
        slot->was_relisted = state_has_resource(slot->state) || slot == due;
    }
    struct shard_set shard = { 0 };
    shards_add(&shard, due->shard);
    progress_lose(&roster->progress, shard);
    progress_gain(&roster->progress, shard);
    roster->expired_at = now;
    roster_review_shards(roster);
    return true;
}
