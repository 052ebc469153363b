/*
 * RecoverQuorum: one survivor becomes a cluster of its own, and the others rejoin it empty. Writes
 * that only the lost members had are gone, which is why it never runs unasked.
 */
#include "worker/engines/etcd/etcd.h"
#include "worker/ops/ops.h"
#include "worker/pipeline/record.h"
#include "worker/steps/steps.h"

static const struct component *members_of(const struct pass *p)
{
    return component_of(p->cluster, &etcd_member);
}

static const struct member *survivor_of(const struct pass *p)
{
    return member_named(p->cluster, json_string_value(journal_noted(p, "survivor")));
}

static bool has_its_disk(const struct member *m)
{
    return m->state == MEMBER_ACTIVE && m->claim && !m->claim->claim.lost &&
           !m->claim->deleting_since_unix && equal(m->claim->uid, string_at(m->record, "claim"));
}

/* Port 2379 hangs in a member that started without quorum; its metrics still answer. */
static enum verdict applied_index(struct pass *p, const struct member *m, double *index)
{
    static const char metric[] = "\netcd_server_proposals_committed_total ";
    const struct answer *answer;
    struct http_call call = {
        .port = ETCD_METRICS_PORT, .path = "/metrics", .plain = true, .reply_limit = 2 << 20
    };
    TRY(pass_http(p, m, &call, &answer));
    const char *line = answer->status == 200 ? strstr(answer->body, metric) : NULL;
    *index = line ? strtod(line + strlen(metric), NULL) : -1;
    return STEP_DONE;
}

static enum verdict choose_survivor(struct pass *p)
{
    if (survivor_of(p))
        return STEP_DONE;
    const char *named = string_at(p->journal, "request", "member");
    const struct member *best = NULL;
    double best_index = -1;
    each_member(m, members_of(p)) {
        double index = 0;
        if (!has_its_disk(m) || (named && !equal(named, m->name)))
            continue;
        if (!named)
            TRY(applied_index(p, m, &index));
        if (index > best_index) {
            best = m;
            best_index = index;
        }
    }
    if (!best)
        return pass_fail(p, REASON_REFUSED,
                         named ? "spec.member: that member does not have its disk"
                               : "no member that has its disk answers; name one in spec.member");
    /* Not being able to ask is no proof: the pods must agree that there is no quorum. */
    int ready = 0;
    each_member(m, members_of(p))
        ready += member_is_ready(m);
    if (ready > members_of(p)->member_count / 2)
        return pass_fail(p, REASON_REFUSED, "most members are Ready, so the database has quorum");
    return journal_note(p, "survivor", json_string(best->name));
}

/* Two old disks could form a second cluster under the same id, so they go first. */
static enum verdict discard_others(struct pass *p)
{
    const struct member *survivor = survivor_of(p);
    if (!survivor || !has_its_disk(survivor))
        return pass_fail(p, REASON_REFUSED, "the survivor no longer has its disk");
    TRY(phase_stop_all(p));
    return discard_other_members(p, survivor);
}

static enum verdict start_alone(struct pass *p)
{
    if (!survivor_of(p))
        return pass_fail(p, REASON_REFUSED, "the survivor is no longer a member");
    TRY(record_set_fact(p, "forceNewCluster", json_true()));
    TRY(start_component(p, members_of(p)));
    return member_is_ready(survivor_of(p)) ? STEP_DONE : wait_for_pod(p, survivor_of(p));
}

/* The setting is read at every start, so it must be gone before any other member runs. */
static enum verdict stop_forcing(struct pass *p)
{
    TRY(record_set_fact(p, "forceNewCluster", NULL));
    if (!pass_is_current(p, pass_child(p, KIND_CONFIG_MAP, members_of(p)->full_name)))
        return pass_wait(p, "Progressing", "the ConfigMap has yet to be written");
    return STEP_DONE;
}

enum verdict etcd_end_abandoned_recovery(struct pass *p, const struct component *none)
{
    return in_procedure(p, "RecoverQuorum") ? STEP_DONE
                                            : record_set_fact(p, "forceNewCluster", NULL);
}

const struct phase etcd_recover_quorum[] = {
    { "choose-survivor", choose_survivor }, { "stop", phase_stop_all },
    { "discard-others", discard_others },   { "start-alone", start_alone },
    { "stop-forcing", stop_forcing },       { 0 },
};
