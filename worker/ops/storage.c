/* Grows claims in place. The StatefulSet follows once the record has the new size. */
#include "worker/ops/internal.h"

static const char *size_text(const json_t *size)
{
    return json_is_string(size) ? json_string_value(size) : keep_text(json_text(size));
}

/* A claim that never got a volume holds nothing, and a corrected spec may be what it needs. */
static struct outcome renew_unbound_claim(struct pass *p, const struct member *m)
{
    const struct component *c = m->component;
    const struct child *claim = m->claim;
    if (!claim || claim->claim.bound || claim->claim.lost || claim->deleting_since_unix ||
        !claim->claim.hash)
        return DONE;
    const struct child *set = pass_child(p, KIND_STATEFULSET, c->full_name);
    if (c->role->workload == STATEFULSET &&
        (!pass_is_current(p, set) || set->set.claim_hash == claim->claim.hash))
        return DONE;
    json_auto_t *template = NULL;
    pass_note(p, build_claim_template(c, &template));
    const char *hash = string_at(template, "metadata", "annotations", ANNOTATION_CLAIM);
    return hash && strtoull(hash, NULL, 16) != claim->claim.hash ? pass_delete(p, claim, NULL)
                                                                 : DONE;
}

struct outcome check_sizes(struct pass *p)
{
    each_component(c, cluster_of(p)) {
        const json_t *wanted = c->claim_size, *recorded = c->record->storage;
        if (c->member_count && !c->removed && quantity_of(wanted) < quantity_of(recorded))
            return stalled(REASON_SHRINK_REFUSED,
                           "spec.components.%s.storage.size: a disk cannot shrink from %s to %s",
                           c->name, size_text(recorded), size_text(wanted));
    }
    return DONE;
}

static struct outcome grow_component(struct pass *p, const struct component *c)
{
    const json_t *wanted = c->claim_size, *recorded = c->record->storage;
    double bytes = quantity_of(wanted);
    if (bytes < quantity_of(recorded))
        return DONE;

    /* Also at the recorded size: a newcomer's claim may have come from the old template. */
    const struct child *growing = NULL;
    each_member(m, c) {
        const struct child *claim = m->claim;
        if (!claim || !claim->claim.bound || claim->claim.capacity >= bytes ||
            m->state == MEMBER_DRAINED)
            continue;
        if (claim->claim.requested != bytes)
            return pass_patch(
                p, claim,
                json_make("{spec: {resources: {requests: {storage: %p}}}}", json_share(wanted)));
        growing = claim;
    }
    if (growing && !c->stopped)
        return waiting(REASON_RESIZING, "claim %s has yet to grow to %s", growing->name,
                       size_text(wanted));
    if (bytes == quantity_of(recorded))
        return DONE;
    c->record->storage = wanted;
    return pass_announce(p, record_save(p), "Normal", "Resized", "the disks of %s have %s", c->name,
                         size_text(wanted));
}

struct outcome grow_claims(struct pass *p)
{
    each_component(c, cluster_of(p)) {
        if (!c->role->data.name || !c->member_count || c->removed)
            continue;
        each_member(m, c)
            TRY(renew_unbound_claim(p, m));
        struct outcome outcome = pass_noted(p, grow_component(p, c));
        if (has_written(outcome))
            return outcome;
    }
    return DONE;
}
