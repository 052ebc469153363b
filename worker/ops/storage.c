/* Grows claims in place. The StatefulSet follows once the record has the new size. */
#include "worker/ops/ops.h"
#include "worker/pass/record.h"
#include "worker/steps/claims.h"

static const char *size_text(struct pass *p, const json_t *size)
{
    return json_is_string(size) ? json_string_value(size) : keep_text(p->cluster, json_text(size));
}

/* A claim that never got a volume holds nothing, and a corrected spec may be what it needs. */
static enum verdict renew_unbound_claim(struct pass *p, const struct member *m)
{
    const struct component *c = m->component;
    const struct child *claim = m->claim;
    if (!claim || claim->claim.bound || claim->claim.lost || claim->deleting_since_unix ||
        !claim->claim.hash)
        return STEP_DONE;
    const struct child *set = pass_child(p, KIND_STATEFULSET, c->full_name);
    if (c->role->workload == STATEFULSET &&
        (!pass_is_current(p, set) || set->set.claim_hash == claim->claim.hash))
        return STEP_DONE;
    json_auto_t *template = build_claim_template(p, c);
    const char *hash = string_at(template, "metadata", "annotations", ANNOTATION_CLAIM);
    return hash && strtoull(hash, NULL, 16) != claim->claim.hash ? pass_delete(p, claim, NULL)
                                                                 : STEP_DONE;
}

enum verdict check_sizes(struct pass *p)
{
    each_component(c, p->cluster) {
        const json_t *wanted = wanted_claim_size(c), *recorded = json_at(c->record, "storage");
        if (c->member_count && !c->removed && quantity_of(wanted) < quantity_of(recorded))
            return pass_fail(p, "ShrinkRefused",
                             "spec.components.%s.storage.size: a disk cannot shrink from %s to %s",
                             c->name, size_text(p, recorded), size_text(p, wanted));
    }
    return STEP_DONE;
}

static enum verdict grow_component(struct pass *p, const struct component *c)
{
    const json_t *wanted = wanted_claim_size(c), *recorded = json_at(c->record, "storage");
    double bytes = quantity_of(wanted);
    if (bytes < quantity_of(recorded))
        return STEP_DONE;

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
        return pass_wait(p, "Resizing", "claim %s has yet to grow to %s", growing->name,
                         size_text(p, wanted));
    if (bytes == quantity_of(recorded))
        return STEP_DONE;
    json_put(c->record, json_share(wanted), "storage");
    record_save(p);
    if (p->writing)
        pass_event(p, "Normal", "Resized", "the disks of %s have %s", c->name,
                   size_text(p, wanted));
    return p->verdict;
}

enum verdict grow_claims(struct pass *p)
{
    each_component(c, p->cluster) {
        if (!c->role->data.name || !c->member_count || c->removed)
            continue;
        each_member(m, c)
            TRY(renew_unbound_claim(p, m));
        if (grow_component(p, c) != STEP_DONE && p->writing)
            return STEP_WAIT;
    }
    return STEP_DONE;
}
