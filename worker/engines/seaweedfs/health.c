/* Healthy: all masters follow one leader, it lists every volume server, and no copy is missing. */
#include "worker/engines/seaweedfs/seaweedfs.h"
#include "worker/steps/steps.h"

#define LARGEST_LISTING (8 << 20) /* some 25,000 copies of volumes */

const char *seaweed_address(const struct member *m)
{
    const struct component *c = m->component;
    return textf(c->cluster, "%s:%d", member_host(m), c->role->ports->number);
}

enum verdict seaweed_get(struct pass *p, const struct member *m, const char *path,
                         const struct answer **answer)
{
    return seaweed_http(p, m, (struct http_call){ .path = path, .reply_limit = LARGEST_LISTING },
                        answer);
}

const struct member *seaweed_absent_server(const struct pass *p, const struct member *except)
{
    each_component(c, p->cluster)
        each_member(m, c)
            if (c->role == &seaweed_volume && m != except && m->state == MEMBER_ACTIVE &&
                !health_says(&p->health, m, "healthy"))
                return m;
    return NULL;
}

enum verdict seaweed_await_member(struct pass *p, const struct member *m)
{
    TRY(require_available(p));
    if (health_says(&p->health, m, "healthy"))
        return STEP_DONE;
    return pass_wait(p, "Progressing", "%s has yet to reach the leading master", m->name);
}

/* What a master says of the election. */
struct vote {
    const struct answer *answer;
    const json_t *status;
};

static bool follows(const struct vote *vote, const struct member *leader)
{
    const char *named = string_at(vote->status, "Leader"), *address = seaweed_address(leader);
    return equal(named, address) ||
           starts_with(named, textf(leader->component->cluster, "%s.", address)); /* a gRPC port */
}

/* A leader that has lost its quorum still calls itself one, so its followers are counted. */
static const struct member *elected(const struct component *c, const struct vote *votes)
{
    each_member(m, c) {
        if (!true_at(votes[m - c->members].status, "IsLeader"))
            continue;
        int followers = 0;
        for (int i = 0; i < c->member_count; i++)
            followers += follows(&votes[i], m);
        if (2 * followers > component_pod_count(c))
            return m;
    }
    return NULL;
}

static enum verdict judge_masters(struct pass *p, struct health *health,
                                  const struct member **leader)
{
    const struct component *c = component_of(p->cluster, &seaweed_master);
    struct vote *votes = keep_zeroed(p->cluster, c->member_count, sizeof(*votes));
    bool all_answered = true;
    each_member(m, c)
        all_answered &=
            seaweed_get(p, m, "/cluster/status", &votes[m - c->members].answer) == STEP_DONE;
    if (!all_answered)
        return STEP_WAIT;
    for (int i = 0; i < c->member_count; i++)
        votes[i].status = answer_json(p, votes[i].answer);

    *leader = elected(c, votes);
    each_member(m, c) {
        const struct vote *vote = &votes[m - c->members];
        bool healthy = *leader && follows(vote, *leader);
        if (!member_wants_pod(m))
            continue;
        if (*leader && !vote->status)
            health_complain(p, health, "%s does not answer: %s", m->name,
                            answer_summary(p, vote->answer));
        else if (*leader && !healthy)
            health_complain(p, health, "%s does not follow the leader", m->name);
        health_note_member(health, m,
                           json_make("{healthy: %p, leader: %p}", json_boolean(healthy),
                                     m == *leader ? json_true() : NULL));
    }
    return STEP_DONE;
}

/* Without a leader /cluster/status hangs, as it would behind a firewall; this call does not. */
static enum verdict explain_silence(struct pass *p, struct health *health)
{
    const struct member *m = reachable_member(p->cluster, &seaweed_master);
    const struct answer *answer = NULL;
    if (m)
        TRY(seaweed_get(p, m, "/dir/status", &answer));
    if (answer && answer->failure) {
        json_object_clear(health->members);
        health_complain(p, health, "%s does not answer: %s", m->name, answer->failure);
        return STEP_DONE;
    }
    health->availability = UNAVAILABLE;
    health_complain(p, health, "no leader has a majority of the masters");
    return STEP_DONE;
}

static void judge_volume_server(struct pass *p, const struct topology *topology,
                                const struct member *m, struct health *health)
{
    const char *address = seaweed_address(m);
    const json_t *server = json_at(topology->servers, address);
    if (!server && m->state == MEMBER_ACTIVE)
        health_complain(p, health, "the masters do not list %s", m->name);
    bool is_leaving = m->state == MEMBER_DRAINING || m->state == MEMBER_EVICTING;
    health_note_member(
        health, m,
        json_make("{healthy: %p, holds: %p, lastCopy: %p, surplus: %p, stuck: %p}",
                  json_boolean(server), json_share(json_at(server, "holds")),
                  json_share(json_at(server, "lastCopy")), json_share(json_at(server, "surplus")),
                  is_leaving && !topology_can_empty(topology, address) ? json_true() : NULL));
}

static void judge_volumes(struct pass *p, const struct topology *topology, struct health *health)
{
    bool by_zone = false;
    each_component(c, p->cluster) {
        by_zone |= c->role == &seaweed_volume && c->member_count && seaweed_rack_is_zone(c);
        each_member(m, c)
            if (c->role == &seaweed_volume && member_wants_pod(m))
                judge_volume_server(p, topology, m, health);
    }
    if (topology->lacking)
        health_complain(p, health, "%d volume(s) have too few copies%s", topology->lacking,
                        topology->can_repair ? "" : ", and no server has a place for them");

    /* Only warnings, since the cure may be a restart into other racks or limits. */
    if (!layout_fits(topology->layout, seaweed_replication(p->cluster)))
        health->warning =
            textf(p->cluster,
                  "no volume can be created: the servers' racks do not allow replication %s%s",
                  seaweed_replication_text(p->cluster),
                  by_zone ? "; a rack is the pod's label topology.kubernetes.io/zone" : "");
    else if (!topology->has_free_slot)
        health->warning = "no volume can be created: the disks are full; add volume servers, "
                          "raise storage.size or lower spec.seaweedfs.volumeSize";
    json_object_update_new(health->facts,
                           json_make("{volumes: %zu, lacking: %d, canRepair: %p}",
                                     json_object_size(topology->volumes), topology->lacking,
                                     json_boolean(topology->can_repair)));
}

static enum verdict judge_topology(struct pass *p, const struct member *leader,
                                   struct health *health)
{
    const struct answer *directory, *volumes;
    enum verdict listing = seaweed_get(p, leader, "/vol/status", &volumes);
    TRY(seaweed_get(p, leader, "/dir/status", &directory));
    TRY(listing);

    const json_t *overview = answer_json(p, directory);
    CLEANUP(topology_free) struct topology topology = { 0 };
    if (!topology_read(overview, answer_json(p, volumes), &topology)) {
        health_complain(p, health, "%s does not give the topology: %s", leader->name,
                        answer_summary(p, overview ? volumes : directory));
        return STEP_DONE;
    }
    const char *id = string_at(overview, "TopologyId");
    health->database_id = is_empty(id) ? NULL : textf(p->cluster, "%.64s", id);
    judge_volumes(p, &topology, health);
    return STEP_DONE;
}

/* The kubelet already asks them all that they can tell. */
static void judge_gateways(struct pass *p, const struct role *role, struct health *health)
{
    each_member(m, component_of(p->cluster, role)) {
        if (!member_is_ready(m) && m->state == MEMBER_ACTIVE)
            health_complain(p, health, "%s is not ready", m->name);
        health_note_member(health, m, json_make("{healthy: %p}", json_boolean(member_is_ready(m))));
    }
}

enum verdict seaweed_observe(struct pass *p, struct health *health)
{
    const struct member *leader;
    TRY(judge_masters(p, health, &leader));
    if (!leader)
        return explain_silence(p, health);
    health->availability = AVAILABLE;
    TRY(judge_topology(p, leader, health));
    judge_gateways(p, &seaweed_filer, health);
    judge_gateways(p, &seaweed_s3, health);
    return STEP_DONE;
}
