/*
 * A record that this worker did not write may be out of date: a Secret can be restored, or edited.
 * Obeyed, it would delete members or start them on an older version. So it is held against the
 * pods, the claims and the journal first.
 */
#include "worker/ops/internal.h"

static bool is_live(const struct child *child)
{
    return child && !child->deleting_since_unix;
}

/* Of a name that is PREFIX-ORDINAL; else -1. */
static int ordinal_in(const char *name, const char *prefix)
{
    int64_t ordinal;
    size_t length = strlen(prefix);
    bool fits = starts_with(name, prefix) && name[length] == '-' &&
                parse_int64(name + length + 1, &ordinal);
    return fits && ordinal >= 0 && ordinal < INT32_MAX / 4 ? (int)ordinal : -1;
}

/* The database is asked again whether it knows the member, and if it leaves, it is drained. */
static enum member_state state_of_found(const struct component *c)
{
    return moves_singly(c) ? MEMBER_READMITTING : MEMBER_ACTIVE;
}

static void add_missing_ordinals(struct pass *p, const struct component *c)
{
    int known = c->member_count ? c->members[c->member_count - 1].ordinal + 1 : 0, count = known;
    each_child(child, pass_state(p)) {
        int ordinal = child->kind == KIND_POD ? ordinal_in(child->name, c->full_name) : -1;
        if (ordinal >= count && ordinal < MOST_REPLICAS && is_live(find_pod(p, c, child->name)))
            count = ordinal + 1;
    }
    /* After a disaster only the claims are there, and without them there may be no quorum. */
    while (count < c->replicas && c->role->data.name) {
        const struct child *claim =
            pass_child(p, KIND_CLAIM, textf("%s-%s-%d", c->role->data.name, c->full_name, count));
        if (!is_live(claim) || !claim->claim.bound)
            break;
        count++;
    }
    for (int ordinal = known; ordinal < count; ordinal++)
        record_add_member(c, ordinal, state_of_found(c));
}

static void add_missing_groups(struct pass *p, const struct component *c)
{
    each_child(child, pass_state(p)) {
        int ordinal = child->kind == KIND_POD ? ordinal_in(child->name, c->full_name) : -1;
        if (ordinal < 0 || member_named(cluster_of(p), child->name) ||
            !is_live(find_pod(p, c, child->name)))
            continue;
        record_add_member(c, ordinal, state_of_found(c));
    }
}

/* A member is in the journal for the whole of its drain, and until it is gone. */
static bool journal_vouches_for(const struct member *m)
{
    for (struct move *move = m->component->cluster->stored_journal.moves; move; move = move->next) {
        bool may_leave = move->state == MEMBER_DRAINING || move->state == MEMBER_DRAINED ||
                         move->state == MEMBER_ADMITTING || move->state == MEMBER_EVICTING;
        if (may_leave && equal(move->member, m->name) &&
            (!m->claim || equal(move->claim, m->claim->uid)))
            return true;
    }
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
    return m->ordinal < m->component->replicas && is_live(m->claim) &&
           !in_procedure(p, PROCEDURE_RESIZE) && !(cluster_of(p)->formed && any_runs);
}

static void doubt_departure(struct pass *p, const struct member *m)
{
    const struct component *c = m->component;
    if (!moves_singly(c)) {
        if (was_never_stopped(p, m) || is_wanted_back(p, m))
            record_set_state(m, MEMBER_ACTIVE);
    } else if (is_live(m->pod) || is_live(m->claim)) {
        /* A StatefulSet can lose only its last pod. */
        m->record->doubted = c->role->workload == POD_GROUPS || !m->record->next;
        record_set_state(m, m->record->doubted ? MEMBER_DRAINING : MEMBER_READMITTING);
    }
}

/* Either was set before the journal had it, so only what cannot be under way is taken back. */
static void doubt_beginning(const struct member *m)
{
    if (m->state == MEMBER_DRAINING && !m->component->role->ops->undrain &&
        m->ordinal < m->component->replicas)
        m->record->doubted = true;
    if (m->state == MEMBER_EVICTING && member_has_new_disk(m)) {
        m->record->requested = false; /* it has its new disk already */
        record_set_state(m, MEMBER_ACTIVE);
    }
}

static void mend_members(struct pass *p, const struct component *c)
{
    (c->role->workload == STATEFULSET ? add_missing_ordinals : add_missing_groups)(p, c);
    each_member(m, c) {
        if (m->state == MEMBER_ADMITTING && is_live(m->pod)) /* it is long past that */
            record_set_state(m, MEMBER_READMITTING);
        else if (m->state == MEMBER_DRAINED && !journal_vouches_for(m))
            doubt_departure(p, m);
        else if (member_is_ready(m) && !journal_vouches_for(m))
            doubt_beginning(m);
    }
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

static void mend_release(struct pass *p)
{
    struct cluster *cluster = cluster_of(p);
    struct release newest = cluster->release;
    bool all_are_newer = true;
    each_cluster_member(m, cluster) {
        if (!is_live(m->pod) || !m->pod->pod.running || overrides_image(m->component))
            continue;
        struct release seen = release_of(cluster, m->pod->pod.image);
        bool is_newer = !equal(seen.image, cluster->release.image) &&
                        version_compare(seen.version, cluster->release.version) > 0;
        all_are_newer &= is_newer;
        newest = is_newer && version_compare(seen.version, newest.version) > 0 ? seen : newest;
    }
    /* Where only some are newer and the spec does not want that, an upgrade is being taken back. */
    if (!in_procedure(p, PROCEDURE_UPGRADE) && !equal(newest.text, cluster->release.text) &&
        (all_are_newer || equal(newest.text, cluster->wanted.text)))
        record_adopt_release(cluster, &newest);
}

static void mend_revision(const struct cluster *cluster)
{
    each_cluster_member(m, cluster)
        if (m->pod && m->pod->pod.revision > cluster->record->revision)
            cluster->record->revision = MIN(m->pod->pod.revision, BUILDER_REVISION);
}

/* Run again, it would load the backup over what has been written since. */
static void mend_restore(struct pass *p)
{
    const struct cluster *cluster = cluster_of(p);
    if (is_restoring(cluster) && cluster->formed &&
        equal(string_at(status_condition(cluster->status, "Restored"), "status"), "True"))
        each_child(child, pass_state(p))
            cluster->record->restore->done |=
                child->kind == KIND_CLAIM && is_live(child) && child->claim.bound;
}

/* Nothing says what such a pool's members are, so they cannot be drained. */
static struct outcome require_pools_known(struct pass *p)
{
    struct cluster *cluster = cluster_of(p);
    each_child(child, pass_state(p)) {
        if (child->kind != KIND_POD || !is_live(child) || !child->template_hash)
            continue;
        bool is_known = false;
        each_component(c, cluster)
            is_known |= ordinal_in(child->name, c->full_name) >= 0;
        for (const struct role *const *role = cluster->engine->roles; *role && !is_known; role++)
            if ((*role)->ops && (*role)->data.name &&
                is_live(pass_child(p, KIND_CLAIM, textf("%s-%s", (*role)->data.name, child->name))))
                return stalled(REASON_RECORD_MISMATCH,
                               "pod %s has a disk, but its pool is neither in Secret %s nor in "
                               "the spec; put the pool back in the spec, and remove it again later",
                               child->name, cluster->identity->name);
    }
    return DONE;
}

static struct outcome mend(struct pass *p)
{
    const struct cluster *cluster = cluster_of(p);
    mend_release(p);
    mend_revision(cluster);
    mend_restore(p);
    each_component(c, cluster) {
        if (c->role->ops)
            mend_members(p, c);
        c->record->stopped &= in_any_procedure(p) || cluster->spec.hibernate;
    }
    return pass_announce(p, record_save(p), "Warning", "RecordMended",
                         "Secret %s was behind the pods and claims; it now follows them",
                         cluster->identity->name);
}

/* Until then the record follows the spec freely. */
static bool has_served(const struct pass *p)
{
    return cluster_of(p)->initialised || cluster_of(p)->formed || has_client_secret(p);
}

static struct outcome require_home(struct pass *p)
{
    struct cluster *cluster = cluster_of(p);
    if (is_copy(cluster))
        return stalled(REASON_COPIED_DISKS,
                       "the disks are from namespace %.63s, whose members they would dial, so no "
                       "pod is started; restore them there, or make a new cluster from a backup",
                       home_of(cluster));
    cluster->record->facts.home = cluster->namespace;
    return record_save(p);
}

struct outcome step_check_record(struct pass *p, const struct component *none)
{
    struct cluster_state *state = pass_state(p);
    if (is_preview(p))
        return DONE;
    if (!cluster_of(p)->engine->guards_copies)
        TRY(require_home(p));
    TRY(require_authority_known(p));
    uint64_t digest = hash_text(HASH_START, identity_value(p, RECORD_KEY));
    if (digest != state->record.checked && digest != state->record.saved && has_served(p)) {
        TRY(require_pools_known(p));
        TRY(mend(p));
    }
    state->record.checked = digest;
    return DONE;
}
