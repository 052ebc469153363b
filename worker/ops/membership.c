/* Members that come, go or are replaced. cluster.h draws the states; the record holds them. */
#include "worker/ops/ops.h"
#include "worker/pass/record.h"
#include "worker/steps/claims.h"
#include "worker/steps/steps.h"

static bool is_leaving(const struct member *m)
{
    return m->state == MEMBER_DRAINING || m->state == MEMBER_DRAINED;
}

static bool is_superseded(const struct member *m)
{
    return true_at(m->record, "replace");
}

/* How many more members the spec wants than will stay; negative if fewer. */
static int shortfall(const struct component *c)
{
    int staying = 0;
    each_member(m, c)
        staying += !is_leaving(m) && !is_superseded(m);
    return c->replicas - staying;
}

static bool moves_singly(const struct component *c)
{
    return c->role->ops && !c->role->ops->fixed_count && !c->role->ops->resize;
}

static enum verdict call(member_fn *hook, struct pass *p, const struct member *m)
{
    return hook ? hook(p, m) : STEP_DONE;
}

static enum verdict become(struct pass *p, const struct member *m, enum member_state state)
{
    record_set_state(m, state);
    json_put(m->record, NULL, "doubted");
    record_save(p);
    if (p->writing)
        pass_event(p, "Normal", textf(p->cluster, "Member%s", member_state_name(state)),
                   "member %s is now %s", m->name, member_state_name(state));
    return p->verdict;
}

static bool is_surplus(const struct member *m)
{
    const struct component *c = m->component;
    return m == &c->members[c->member_count - 1] && moves_singly(c) && shortfall(c) < 0;
}

/* The spec no longer wants a member that has yet to get a pod. */
static enum verdict turn_away(struct pass *p, const struct member *m)
{
    const struct member_ops *ops = m->component->role->ops;
    if (!ops->admit) {
        record_remove_member(m);
        return record_save(p);
    }
    TRY(pass_await_calls(p));
    enter_operation(p, p->step,
                    textf(p->cluster, "turn away %ld", (long)integer_at(m->record, "move")));
    TRY(call(ops->drain, p, m)); /* the database may have admitted it already */
    return become(p, m, MEMBER_DRAINED);
}

static enum verdict admit(struct pass *p, const struct member *m)
{
    if (m->state == MEMBER_ADMITTING && is_surplus(m))
        return turn_away(p, m);
    TRY(require_claim_name_free(p, m));
    TRY(call(m->component->role->ops->admit, p, m));
    return become(p, m, MEMBER_JOINING);
}

static enum verdict join(struct pass *p, const struct member *m)
{
    const struct component *c = m->component;
    member_fn *joined = c->role->ops->joined;
    /* Without an admission of its own, only `joined` settles what its predecessor has left. */
    if (is_surplus(m) && (!m->previous_id || c->role->ops->admit)) {
        TRY(pass_await_calls(p));
        return become(p, m, MEMBER_DRAINING);
    }
    if (joined ? !member_is_reachable(m) : !member_is_ready(m))
        return wait_for_pod(p, m);
    TRY(call(joined, p, m));
    json_put(m->record, NULL, "previousId");
    return become(p, m, MEMBER_ACTIVE);
}

/* The database has never heard of it, and it has no disk. */
static bool never_started(const struct member *m)
{
    return !m->component->role->ops->admit && !m->id && !m->previous_id &&
           !(m->claim && m->claim->claim.bound) && !json_at(m->record, "claim") &&
           !(m->pod && m->pod->pod.node);
}

static enum verdict drain(struct pass *p, const struct member *m)
{
    const struct member_ops *ops = m->component->role->ops;
    if (ops->undrain && !is_superseded(m) && shortfall(m->component) > 0) {
        TRY(pass_await_calls(p)); /* a call to drain must not land after the one that undoes it */
        pass_enter(p, p->step, p->scope); /* what the drain has asked is out of date */
        enum verdict verdict = ops->undrain(p, m);
        if (verdict != STEP_FAILED)
            return verdict == STEP_DONE ? become(p, m, MEMBER_ACTIVE) : verdict;
    }
    /* An older record may name a drain that is long past. The database knows if it is a member. */
    if (true_at(m->record, "doubted") && !ops->undrain && shortfall(m->component) > 0) {
        TRY(require_available(p));
        if (health_says(&p->health, m, "healthy"))
            return become(p, m, MEMBER_ACTIVE);
    }
    if (!never_started(m))
        TRY(call(ops->drain, p, m));
    return become(p, m, MEMBER_DRAINED);
}

static enum verdict remove_claim(struct pass *p, const struct child *claim)
{
    if (!claim->deleting_since_unix)
        return pass_delete(p, claim, NULL);
    return pass_wait(p, "Terminating", "claim %s is being deleted", claim->name);
}

static enum verdict remove_member(struct pass *p, const struct member *m)
{
    const struct component *c = m->component;
    if (c->role->workload == STATEFULSET &&
        !pass_is_current(p, pass_child(p, KIND_STATEFULSET, c->full_name)))
        return pass_wait(p, "Progressing", "StatefulSet %s has yet to let go of %s", c->full_name,
                         m->name);
    TRY(remove_pod(p, m->pod));
    if (m->claim)
        return remove_claim(p, m->claim);
    TRY(call(c->role->ops->forget, p, m));

    record_remove_member(m);
    if (c->removed && c->member_count == 1)
        json_put(p->cluster->record, NULL, "components", c->name);
    record_save(p);
    if (p->writing)
        pass_event(p, "Normal", "MemberRemoved", "member %s is gone, with its disk", m->name);
    return p->verdict;
}

static enum verdict evict(struct pass *p, const struct member *m)
{
    bool was_asked_for = true_at(m->record, "requested");
    enum verdict verdict = m->component->role->ops->evict(p, m);
    if (verdict == STEP_DONE) {
        /* Pinned by uid, so that a successor under the same name is never taken for these. */
        json_put(m->record,
                 json_make("{claim: %s, pod: %s}", m->claim ? m->claim->uid : NULL,
                           m->pod ? m->pod->uid : NULL),
                 "wipe");
        json_put(m->record, json_string(m->id ? m->id : m->previous_id), "previousId");
        static const char *const forgotten[] = { "id", "claim", "requested" };
        for (size_t i = 0; i < ARRAY_LEN(forgotten); i++)
            json_put(m->record, NULL, forgotten[i]);
        return become(p, m, MEMBER_WIPING);
    }
    if (p->asking || p->writing)
        return verdict;

    bool refused = was_asked_for && verdict == STEP_FAILED;
    bool recovered = !was_asked_for && member_is_ready(m) && health_says(&p->health, m, "healthy");
    if (!refused && !recovered)
        return verdict;
    if (refused)
        json_put(p->cluster->record, json_string(p->latest.message), "replacement", "refusal");
    json_put(m->record, NULL, "requested");
    return become(p, m, m->previous_id ? MEMBER_JOINING : MEMBER_ACTIVE);
}

static enum verdict wipe(struct pass *p, const struct member *m)
{
    const json_t *doomed = json_at(m->record, "wipe");
    bool has_old_claim = m->claim && equal(m->claim->uid, string_at(doomed, "claim"));
    if (has_old_claim && !m->claim->deleting_since_unix)
        return remove_claim(p, m->claim);
    /* A claim stays for as long as a pod on some node uses it. */
    if (m->pod &&
        (equal(m->pod->uid, string_at(doomed, "pod")) || (has_old_claim && m->pod->pod.node)))
        return remove_pod(p, m->pod);
    if (has_old_claim)
        return remove_claim(p, m->claim);
    json_put(m->record, NULL, "wipe");
    return become(p, m, MEMBER_READMITTING);
}

static const struct move {
    enum member_state state;
    const char *type;
    member_fn *advance;
} moves[] = {
    /* In order of urgency. */
    { MEMBER_EVICTING, "Replace", evict },    { MEMBER_WIPING, "Replace", wipe },
    { MEMBER_READMITTING, "Replace", admit }, { MEMBER_JOINING, "Grow", join },
    { MEMBER_ADMITTING, "Grow", admit },      { MEMBER_DRAINED, "Shrink", remove_member },
    { MEMBER_DRAINING, "Shrink", drain },
};

static const struct member *member_in(const struct cluster *cluster, enum member_state state)
{
    each_component(c, cluster)
        each_member(m, c)
            if (m->state == state)
                return m;
    return NULL;
}

bool is_moving(const struct cluster *cluster)
{
    each_component(c, cluster)
        each_member(m, c)
            if (m->state != MEMBER_ACTIVE || is_superseded(m))
                return true;
    return false;
}

static void journal_moves(struct pass *p)
{
    json_auto_t *entries = json_array();
    for (size_t i = 0; i < ARRAY_LEN(moves); i++) {
        const struct member *m = member_in(p->cluster, moves[i].state);
        if (m)
            json_array_append_new(entries,
                                  json_make("{type: %s, member: %s, state: %s, id: %s, claim: %s}",
                                            m->previous_id ? "Replace" : moves[i].type, m->name,
                                            member_state_name(m->state), m->id,
                                            m->claim ? m->claim->uid : NULL));
    }
    if (json_array_size(entries))
        json_put(journal_open(p), json_share(entries), "moves");
    else
        json_put(p->journal, NULL, "moves");
}

static bool is_arriving(const struct cluster *cluster)
{
    return member_in(cluster, MEMBER_ADMITTING) || member_in(cluster, MEMBER_JOINING) ||
           member_in(cluster, MEMBER_READMITTING) || member_in(cluster, MEMBER_WIPING);
}

static enum verdict plan_growth(struct pass *p, const struct component *c)
{
    if (shortfall(c) <= 0 || is_arriving(p->cluster) || is_in_engines_upgrade(p))
        return STEP_DONE;
    each_member(m, c)
        if (is_leaving(m) && !is_superseded(m))
            return STEP_DONE; /* it is taken back, or seen off, first */
    if (!p->cluster->initialised && c->role->ops->admit)
        return pass_wait(p, "Progressing", "%s can grow only once the database has formed",
                         c->name);
    record_add_member(c, MEMBER_ADMITTING);
    return record_save(p);
}

static enum verdict plan_departure(struct pass *p, const struct component *c, bool may_shrink)
{
    const struct member *leaver =
        may_shrink && shortfall(c) < 0 ? &c->members[c->member_count - 1] : NULL;
    each_member(m, c)
        if (is_superseded(m) && shortfall(c) <= 0)
            leaver = m;
    if (!leaver)
        return STEP_DONE;
    if (!p->cluster->initialised && c->role->ops->admit && !member_is_ready(leaver))
        return pass_fail(
            p, "ScalingRefused",
            "spec.components.%s.replicas: the members must all form the database first; "
            "let them run, or delete the resource, its claims and its identity, and start anew",
            c->name);
    /* Losing a member that is down costs nothing more; losing a working one needs full health. */
    bool works = member_is_ready(leaver) && !is_superseded(leaver) &&
                 !json_is_false(json_at(p->health.members, leaver->name, "healthy"));
    if (!never_started(leaver))
        TRY(works ? require_healthy(p) : require_available(p));
    return become(p, leaver, MEMBER_DRAINING);
}

enum verdict run_moves(struct pass *p, bool may_shrink)
{
    journal_moves(p);
    bool under_way = json_at(p->journal, "moves");
    if (under_way) {
        p->step = "members";
        TRY(require_journalled(p));
    }
    /* A move that waits must not hold up another: that one may be its cure. */
    for (size_t i = 0; i < ARRAY_LEN(moves) && !p->writing; i++) {
        const struct member *m = member_in(p->cluster, moves[i].state);
        if (!m)
            continue;
        enter_operation(p,
                        textf(p->cluster, "%s/%s", m->component->name, member_state_name(m->state)),
                        textf(p->cluster, "%s %ld", m->name, (long)integer_at(m->record, "move")));
        pass_leave(p, moves[i].advance(p, m));
    }

    enum verdict verdict = under_way ? STEP_WAIT : STEP_DONE;
    enter_operation(p, "scale", NULL);
    each_component(c, p->cluster)
        if (moves_singly(c) && !p->writing && plan_growth(p, c) != STEP_DONE)
            verdict = STEP_WAIT;
    TRY(verdict);
    each_component(c, p->cluster)
        if (moves_singly(c))
            TRY(plan_departure(p, c, may_shrink));
    return STEP_DONE;
}

enum verdict discard_other_members(struct pass *p, const struct member *survivor)
{
    bool changed = false;
    each_member(m, survivor->component) {
        if (m == survivor || m->state == MEMBER_WIPING)
            continue;
        json_put(m->record, json_make("{claim: %s}", m->claim ? m->claim->uid : NULL), "wipe");
        json_put(m->record, NULL, "id");
        json_put(m->record, NULL, "claim");
        record_set_state(m, MEMBER_WIPING);
        changed = true;
    }
    if (changed)
        return record_save(p);
    each_member(m, survivor->component)
        if (m != survivor && m->claim &&
            equal(m->claim->uid, string_at(m->record, "wipe", "claim")))
            return remove_claim(p, m->claim);
    return STEP_DONE;
}
