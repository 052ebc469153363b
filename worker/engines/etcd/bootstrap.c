/*
 * Who may start without data. A member that has lost its disk has forgotten its votes and its log,
 * so under its old id it could elect a leader that lacks acknowledged writes.
 *
 * An empty etcd starts only if ETCD_INITIAL_CLUSTER has its own name, but to join it compares only
 * the peer URLs. So the list has the true name only of a member that has never started, and an
 * alias for each of the rest. A member with data ignores the list, and the kubelet reads it at each
 * start: the rule holds while Drover is down, and changing the list restarts nobody.
 */
#include "worker/engines/etcd/etcd.h"
#include "worker/pass/record.h"
#include "worker/steps/steps.h"

#define LATE_FOUNDERS "lateFounders"

/* A member that has lost its restored disk must not found an empty cluster. */
static bool has_existed(const struct cluster *cluster)
{
    return cluster->initialised || json_at(cluster->record, "restore");
}

static bool may_start_empty(const struct member *m)
{
    const struct cluster *cluster = m->component->cluster;
    if (!has_existed(cluster))
        return true;
    if (m->state == MEMBER_JOINING)
        return !json_at(m->record, "claim");
    return m->state == MEMBER_ACTIVE && !m->id &&
           json_has_string(record_fact(cluster, LATE_FOUNDERS), m->name);
}

json_t *etcd_config(struct pass *p, const struct component *c)
{
    /* A joiner's list must equal the membership, which lacks those that await readmission. */
    auto_buffer members = { 0 };
    each_member(m, c)
        if (m->state == MEMBER_ACTIVE || m->state == MEMBER_JOINING ||
            m->state == MEMBER_DRAINING || m->state == MEMBER_EVICTING)
            buffer_printf(&members, "%s%s%s=%s", members.length ? "," : "", m->name,
                          may_start_empty(m) ? "" : ".needs-its-data", etcd_peer_url(m));
    return json_make("{ETCD_INITIAL_CLUSTER: %s, ETCD_INITIAL_CLUSTER_STATE: %s,"
                     " ETCD_INITIAL_CLUSTER_TOKEN: %s}",
                     buffer_text(&members), has_existed(c->cluster) ? "existing" : "new",
                     etcd_cluster_token(c->cluster));
}

static enum verdict require_list_written(struct pass *p)
{
    const char *name = component_of(p->cluster, &etcd_member)->full_name;
    if (p->preview || pass_is_current(p, pass_child(p, KIND_CONFIG_MAP, name)))
        return STEP_DONE;
    return pass_wait(p, "Progressing", "ConfigMap %s has yet to be written", name);
}

enum verdict etcd_note_first_quorum(struct pass *p, const struct component *none)
{
    if (p->cluster->initialised || !p->health.current)
        return STEP_DONE;
    /* A member is Ready only with quorum, so its pod can vouch when we cannot ask it. */
    const struct member *witness = reachable_member(p->cluster, NULL);
    bool vouched =
        p->health.availability == AVAILABILITY_UNKNOWN && witness && member_is_ready(witness);
    if (p->health.availability != AVAILABLE && !vouched)
        return STEP_DONE;

    /* These two ride on the same write. If either fails, its own step tries again. */
    const char *failure;
    if (!vouched)
        TRY(etcd_make_users(p, &failure));
    if (p->cluster->revision >= ETCD_SAFE_REVISION)
        json_put(p->cluster->record, etcd_settle_quota(p), "facts", "quota");

    json_put(p->cluster->record, json_string(p->cluster->namespace), "facts", "home");
    json_auto_t *late = json_array();
    each_member(m, component_of(p->cluster, &etcd_member))
        if (!member_is_ready(m) && !string_at(p->health.members, m->name, "id"))
            json_array_append_new(late, json_string(m->name));
    if (json_array_size(late))
        json_put(p->cluster->record, json_share(late), "facts", LATE_FOUNDERS);
    return record_initialised(p);
}

enum verdict etcd_end_founding(struct pass *p, const struct component *none)
{
    if (!p->cluster->initialised && reachable_member(p->cluster, NULL))
        return p->health.current
                   ? pass_wait(p, "Progressing", "the members have yet to show quorum")
                   : pass_await_reply(p, "checking the database's health");
    if (p->formed && !record_fact(p->cluster, LATE_FOUNDERS))
        return STEP_DONE;
    TRY(record_set_fact(p, LATE_FOUNDERS, NULL));
    return require_list_written(p);
}

enum verdict etcd_bind_to_disk(struct pass *p, const struct member *m, const char *id)
{
    struct etcd_reply status;
    TRY(etcd_call(p, m, "maintenance/status", json_object(), &status));
    if (!m->claim || !equal(string_at(status.body, "header", "member_id"), id))
        return pass_wait(p, "MembershipChange", "%s has yet to answer as a learner%s%s", m->name,
                         status.error ? ": " : "", status.error ? status.error : "");
    if (equal(string_at(m->record, "claim"), m->claim->uid))
        return require_list_written(p);
    json_put(m->record, json_string(m->claim->uid), "claim");
    return record_save(p);
}

bool etcd_keeps_exiting(const struct member *m)
{
    return m->pod && m->pod->pod.phase == POD_RUNNING && !m->pod->pod.running;
}

enum verdict etcd_is_turned_away(struct pass *p, const struct member *m, bool *turned_away)
{
    *turned_away = false;
    if (m->state != MEMBER_ACTIVE || may_start_empty(m) || !etcd_keeps_exiting(m))
        return STEP_DONE;
    const struct answer *log;
    TRY(pass_get(p,
                 textf(p->cluster, "%s/log?container=etcd&tailLines=3&limitBytes=16384",
                       child_path(p, KIND_POD, m->name)),
                 &log));
    *turned_away = log->status == 200 && contains(log->body, "couldn't find local name");
    return STEP_DONE;
}
