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

/* A member that has lost its restored disk must not found an empty cluster. */
static bool has_existed(const struct cluster *cluster)
{
    return cluster->initialised || cluster->record->restore;
}

static bool may_start_empty(const struct member *m)
{
    const struct cluster *cluster = m->component->cluster;
    if (!has_existed(cluster))
        return true;
    if (m->state == MEMBER_JOINING)
        return !m->record->claim;
    return m->state == MEMBER_ACTIVE && !m->id && is_listed(cluster->facts->late_founders, m->name);
}

struct outcome etcd_config(struct pass *p, const struct component *c, json_t **data)
{
    /* A joiner's list must equal the membership, which lacks those that await readmission. */
    auto_buffer members = { 0 };
    each_member(m, c)
        if (m->state == MEMBER_ACTIVE || m->state == MEMBER_JOINING ||
            m->state == MEMBER_DRAINING || m->state == MEMBER_EVICTING)
            buffer_printf(&members, "%s%s%s=%s", members.length ? "," : "", m->name,
                          may_start_empty(m) ? "" : ".needs-its-data", etcd_peer_url(m));
    *data = json_make("{ETCD_INITIAL_CLUSTER: %s, ETCD_INITIAL_CLUSTER_STATE: %s,"
                      " ETCD_INITIAL_CLUSTER_TOKEN: %s}",
                      buffer_text(&members), has_existed(c->cluster) ? "existing" : "new",
                      token_digest(c->cluster));
    return DONE;
}

static struct outcome require_list_written(struct pass *p)
{
    const char *name = etcd_members(p)->full_name;
    if (is_preview(p) || pass_is_current(p, pass_child(p, KIND_CONFIG_MAP, name)))
        return DONE;
    return waiting(REASON_PROGRESSING, "ConfigMap %s has yet to be written", name);
}

struct outcome etcd_note_first_quorum(struct pass *p, const struct component *none)
{
    const struct cluster *cluster = cluster_of(p);
    if (cluster->initialised || !cluster->health.current)
        return DONE;
    /* A member is Ready only with quorum, so its pod can vouch when we cannot ask it. */
    const struct member *witness = reachable_member(cluster, NULL);
    bool vouched =
        cluster->health.availability == AVAILABILITY_UNKNOWN && witness && member_is_ready(witness);
    if (cluster->health.availability != AVAILABLE && !vouched)
        return DONE;

    /* These two ride on the same write. If either fails, its own step tries again. */
    const char *failure;
    if (!vouched)
        TRY(etcd_make_users(p, &failure));
    etcd_settle_quota(p);

    each_member(m, etcd_members(p))
        if (!member_is_ready(m) && !m->health->id)
            cluster->facts->late_founders = texts_with(cluster->facts->late_founders, m->name);
    return record_initialised(p);
}

struct outcome etcd_end_founding(struct pass *p, const struct component *none)
{
    const struct cluster *cluster = cluster_of(p);
    if (!cluster->initialised && reachable_member(cluster, NULL))
        return cluster->health.current
                   ? waiting(REASON_PROGRESSING, "the members have yet to show quorum")
                   : pass_await_reply(p, "checking the database's health");
    if (cluster->formed && !cluster->facts->late_founders)
        return DONE;
    cluster->facts->late_founders = NULL;
    TRY(record_save(p));
    return require_list_written(p);
}

struct outcome etcd_bind_to_disk(struct pass *p, const struct member *m, const char *id)
{
    struct etcd_status status;
    TRY(etcd_ask_status(p, m, &status));
    const char *error = status.reply.error;
    if (!m->claim || !equal(status.id, id))
        return waiting(REASON_MEMBERSHIP_CHANGE, "%s has yet to answer as a learner%s%s", m->name,
                       error ? ": " : "", error ? error : "");
    m->record->claim = m->claim->uid;
    TRY(record_save(p));
    return require_list_written(p);
}

bool etcd_keeps_exiting(const struct member *m)
{
    return m->pod && m->pod->pod.phase == POD_RUNNING && !m->pod->pod.running;
}

struct outcome etcd_check_for_data(struct pass *p, const struct member *m, struct health *health)
{
    if (m->state != MEMBER_ACTIVE || may_start_empty(m) || !etcd_keeps_exiting(m))
        return DONE;
    const struct answer *log;
    TRY(pass_get(p,
                 textf("%s/log?container=etcd&tailLines=3&limitBytes=16384",
                       child_path(p, KIND_POD, m->name)),
                 &log));
    if (log->status == 200 && contains(log->body, "couldn't find local name"))
        health_note_member(health, m)->lost = true;
    return DONE;
}
