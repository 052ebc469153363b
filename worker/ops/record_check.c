/*
 * A record that this worker did not write may be out of date: a Secret can be restored, or edited.
 * Obeyed, it would delete members or start them on an older version. So it is held against the
 * pods, the claims and the journal first.
 */
#include "worker/backup/backup.h"
#include "worker/ops/ops.h"
#include "worker/pass/record.h"
#include "worker/steps/certificates.h"

static bool is_live(const struct child *child)
{
    return child && !child->deleting_since_unix;
}

static bool runs(const struct member *m)
{
    return is_live(m->pod) && m->pod->pod.running;
}

/* Of a name that is PREFIX-ORDINAL; else -1. */
static int ordinal_in(const char *name, const char *prefix)
{
    int64_t ordinal;
    size_t length = strlen(prefix);
    bool fits = starts_with(name, prefix) && name[length] == '-' &&
                parse_int64(name + length + 1, &ordinal);
    return fits && ordinal >= 0 && ordinal < INT32_MAX ? (int)ordinal : -1;
}

/* The database is asked again whether it knows the member, and if it leaves, it is drained. */
static enum member_state state_of_found(const struct component *c)
{
    return c->role->ops->resize || c->role->ops->fixed_count ? MEMBER_ACTIVE : MEMBER_READMITTING;
}

static bool add_missing_ordinals(struct pass *p, const struct component *c)
{
    int count = c->member_count;
    each_child(child, p->tenant) {
        int ordinal = child->kind == KIND_POD ? ordinal_in(child->name, c->full_name) : -1;
        if (ordinal >= count && ordinal < MOST_REPLICAS && is_live(find_pod(p, c, child->name)))
            count = ordinal + 1;
    }
    /* After a disaster only the claims are there, and without them there may be no quorum. */
    while (count < c->replicas && c->role->data.name) {
        const struct child *claim = pass_child(
            p, KIND_CLAIM, textf(p->cluster, "%s-%s-%d", c->role->data.name, c->full_name, count));
        if (!is_live(claim) || !claim->claim.bound)
            break;
        count++;
    }
    for (int i = c->member_count; i < count; i++)
        record_add_member(c, state_of_found(c));
    return count > c->member_count;
}

static bool add_missing_groups(struct pass *p, const struct component *c)
{
    bool changed = false;
    each_child(child, p->tenant) {
        int ordinal = child->kind == KIND_POD ? ordinal_in(child->name, c->full_name) : -1;
        if (ordinal < 0 || member_named(p->cluster, child->name) ||
            !is_live(find_pod(p, c, child->name)))
            continue;
        int64_t next = MAX(integer_at(c->record, "next"), (int64_t)ordinal + 1);
        json_put(record_add_member(c, state_of_found(c)), json_integer(ordinal), "ordinal");
        json_put(c->record, json_integer(next), "next");
        changed = true;
    }
    return changed;
}

/* A member is in the journal for the whole of its drain, and until it is gone. */
static bool journal_vouches_for(const struct pass *p, const struct member *m)
{
    static const char *const leaving[] = { "Draining", "Drained", "Admitting", "Evicting", NULL };
    each_element(move, json_at(p->status, "operation", "moves"))
        if (equal(string_at(move, "member"), m->name) &&
            is_listed(leaving, string_at(move, "state")) &&
            (!m->claim || equal(string_at(move, "claim"), m->claim->uid)))
            return true;
    return false;
}

/* A member of a role that is resized in one go leaves only while all are stopped. */
static bool was_never_stopped(struct pass *p, const struct member *m)
{
    const struct child *set = pass_child(p, KIND_STATEFULSET, m->component->full_name);
    return is_live(m->pod) || (set && set->set.replicas > m->ordinal);
}

/* It may return at once only while none runs on the shorter list of peers. */
static bool is_wanted_back(struct pass *p, const struct member *m)
{
    bool any_runs = false;
    each_member(other, m->component)
        any_runs |= is_live(other->pod);
    return m->ordinal < m->component->replicas && is_live(m->claim) && !in_procedure(p, "Resize") &&
           !(p->formed && any_runs);
}

static bool doubt_departure(struct pass *p, const struct member *m)
{
    const struct component *c = m->component;
    if (m->state != MEMBER_DRAINED || journal_vouches_for(p, m))
        return false;
    if (c->role->ops->resize || c->role->ops->fixed_count) {
        bool stays = was_never_stopped(p, m) || is_wanted_back(p, m);
        if (stays)
            record_set_state(m, MEMBER_ACTIVE);
        return stays;
    }
    if (!is_live(m->pod) && !is_live(m->claim))
        return false;
    bool is_last = m->ordinal + 1 == (int)json_array_size(json_at(c->record, "members"));
    if (c->role->workload == STATEFULSET && !is_last) {
        record_set_state(m, MEMBER_READMITTING); /* a StatefulSet can lose only its last pod */
        return true;
    }
    record_set_state(m, MEMBER_DRAINING);
    json_put(m->record, json_true(), "doubted");
    return true;
}

/* Either was set before the journal had it, so only what cannot be under way is taken back. */
static bool doubt_beginning(struct pass *p, const struct member *m)
{
    if (journal_vouches_for(p, m) || !member_is_ready(m))
        return false;
    if (m->state == MEMBER_DRAINING && !m->component->role->ops->undrain &&
        m->ordinal < m->component->replicas && !true_at(m->record, "doubted")) {
        json_put(m->record, json_true(), "doubted");
        return true;
    }
    const char *claim = string_at(m->record, "claim");
    if (m->state != MEMBER_EVICTING || !claim || !m->claim || equal(claim, m->claim->uid))
        return false;
    json_put(m->record, NULL, "requested"); /* it has its new disk already */
    record_set_state(m, MEMBER_ACTIVE);
    return true;
}

static bool mend_members(struct pass *p, const struct component *c)
{
    bool changed =
        c->role->workload == STATEFULSET ? add_missing_ordinals(p, c) : add_missing_groups(p, c);
    each_member(m, c) {
        changed |= doubt_departure(p, m) || doubt_beginning(p, m);
        if (m->state == MEMBER_ADMITTING && is_live(m->pod)) { /* it is long past that */
            record_set_state(m, MEMBER_READMITTING);
            changed = true;
        }
    }
    return changed;
}

static bool mend_stop(struct pass *p, const struct component *c)
{
    if (!c->stopped || in_procedure(p, NULL) || true_at(p->cluster->spec, "hibernate"))
        return false;
    json_put(c->record, NULL, "stopped");
    return true;
}

/* Its version is 0.0.0 unless the image is one that Drover would choose for some version. */
static struct release release_of(const struct cluster *cluster, const char *image)
{
    if (equal(image, cluster->wanted.image))
        return cluster->wanted;
    const char *tag = image ? strrchr(image, ':') : NULL, *prefix = cluster->engine->tag_prefix;
    struct release release = { tag && starts_with(tag + 1, prefix) ? tag + 1 + strlen(prefix) : "",
                               image };
    if (!image || !equal(image, image_for_version(cluster, release.text)) ||
        !parse_version(release.text, &release.version))
        return (struct release){ 0 };
    return release;
}

static bool overrides_image(const struct component *c)
{
    const json_t *containers = json_at(c->spec, "podTemplate", "spec", "containers");
    return json_at(json_find(containers, "name", c->cluster->engine->name), "image");
}

static bool mend_release(struct pass *p)
{
    struct cluster *cluster = p->cluster;
    struct release newest = cluster->release;
    bool all_are_newer = true;
    each_component(c, cluster) {
        each_member(m, c) {
            if (!runs(m) || overrides_image(c))
                continue;
            struct release seen = release_of(cluster, m->pod->pod.image);
            bool is_newer = !equal(seen.image, cluster->release.image) &&
                            version_compare(seen.version, cluster->release.version) > 0;
            all_are_newer &= is_newer;
            newest = is_newer && version_compare(seen.version, newest.version) > 0 ? seen : newest;
        }
    }
    /* Where only some are newer and the spec does not want that, an upgrade is being taken back. */
    if (in_procedure(p, "Upgrade") || equal(newest.text, cluster->release.text) ||
        !(all_are_newer || equal(newest.text, cluster->wanted.text)))
        return false;
    record_adopt_release(cluster, &newest);
    return true;
}

static bool mend_revision(struct pass *p)
{
    int newest = p->cluster->revision;
    each_component(c, p->cluster)
        each_member(m, c)
            newest = m->pod ? MAX(newest, MIN(m->pod->pod.revision, BUILDER_REVISION)) : newest;
    if (newest > p->cluster->revision)
        json_put(p->cluster->record, json_integer(newest), "revision");
    return newest > p->cluster->revision;
}

/* Run again, it would load the backup over what has been written since. */
static bool mend_restore(struct pass *p)
{
    bool has_data = false;
    each_child(child, p->tenant)
        has_data |= child->kind == KIND_CLAIM && is_live(child) && child->claim.bound;
    if (!is_restoring(p->cluster) || !p->formed || !has_data ||
        !equal(string_at(status_condition(p->status, "Restored"), "status"), "True"))
        return false;
    json_put(p->cluster->record, json_true(), "restore", "done");
    return true;
}

/* Nothing says what such a pool's members are, so they cannot be drained. */
static enum verdict require_pools_known(struct pass *p)
{
    each_child(child, p->tenant) {
        if (child->kind != KIND_POD || !is_live(child) || !child->template_hash)
            continue;
        bool is_known = false;
        each_component(c, p->cluster)
            is_known |= ordinal_in(child->name, c->full_name) >= 0;
        for (const struct role *const *role = p->cluster->engine->roles; *role && !is_known; role++)
            if ((*role)->ops && (*role)->data.name &&
                is_live(pass_child(p, KIND_CLAIM,
                                   textf(p->cluster, "%s-%s", (*role)->data.name, child->name))))
                return pass_fail(
                    p, "RecordMismatch",
                    "pod %s has a disk, but its pool is neither in Secret %s nor in "
                    "the spec; put the pool back in the spec, and remove it again later",
                    child->name, p->identity->name);
    }
    return STEP_DONE;
}

static bool mend(struct pass *p)
{
    bool changed = mend_release(p);
    changed |= mend_revision(p);
    changed |= mend_restore(p);
    each_component(c, p->cluster) {
        changed |= c->role->ops && mend_members(p, c);
        changed |= mend_stop(p, c);
    }
    return changed;
}

/* Until then the record follows the spec freely. */
static bool has_served(const struct pass *p)
{
    return p->cluster->initialised || p->formed || has_client_secret(p);
}

enum verdict step_check_record(struct pass *p, const struct component *none)
{
    struct tenant *tenant = p->tenant;
    if (p->preview)
        return STEP_DONE;
    TRY(require_authority_known(p));
    uint64_t digest = hash_text(HASH_START, identity_value(p, RECORD_KEY));
    if (digest != tenant->record.checked && digest != tenant->record.saved && has_served(p)) {
        TRY(require_pools_known(p));
        if (mend(p)) {
            record_save(p);
            if (p->writing)
                pass_event(p, "Warning", "RecordMended",
                           "Secret %s was behind the pods and claims; it now follows them",
                           p->identity->name);
            return p->verdict;
        }
    }
    tenant->record.checked = digest;
    return STEP_DONE;
}
