/* Healthy: all masters follow one leader, it lists every volume server, and no copy is missing. */
#include "worker/engines/seaweedfs/volumes.h"

const struct member *seaweed_absent_server(const struct pass *p, const struct member *except)
{
    each_volume_server(m, cluster_of(p))
        if (m != except && m->state == MEMBER_ACTIVE && !m->health->healthy)
            return m;
    return NULL;
}

struct outcome seaweed_await_member(struct pass *p, const struct member *m)
{
    TRY(require_available(p));
    if (m->health->healthy)
        return DONE;
    return waiting(REASON_PROGRESSING, "%s has yet to reach the leading master", m->name);
}

/* What a master says of the election. */
struct vote {
    const struct answer *answer;
    const json_t *status;
};

static bool follows(const struct vote *vote, const struct member *leader)
{
    const char *named = string_at(vote->status, "Leader"), *address = member_address(leader);
    return equal(named, address) || starts_with(named, textf("%s.", address)); /* a gRPC port */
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

static struct outcome judge_masters(struct pass *p, struct health *health,
                                    const struct member **leader)
{
    const struct component *c = component_of(cluster_of(p), &seaweed_master);
    struct vote *votes = keep_zeroed(c->member_count, sizeof(*votes));
    struct outcome asked = DONE;
    each_member(m, c)
        asked = combine(asked, seaweed_get(p, m, "/cluster/status", &votes[m - c->members].answer));
    TRY(asked);
    for (int i = 0; i < c->member_count; i++)
        votes[i].status = answer_json(votes[i].answer);

    *leader = elected(c, votes);
    each_member(m, c) {
        const struct vote *vote = &votes[m - c->members];
        bool healthy = *leader && follows(vote, *leader);
        if (!member_wants_pod(m))
            continue;
        if (*leader && !vote->status)
            health_complain(health, "%s does not answer: %s", m->name,
                            answer_summary(vote->answer));
        else if (*leader && !healthy)
            health_complain(health, "%s does not follow the leader", m->name);
        struct member_health *noted = health_note_member(health, m);
        noted->healthy = healthy;
        noted->leader = m == *leader;
    }
    return DONE;
}

bool seaweed_most_are_ready(const struct component *c)
{
    return 2 * count_ready(c) > component_pod_count(c);
}

/* Without a leader /cluster/status hangs, as it would behind a firewall; this call does not. */
static struct outcome explain_silence(struct pass *p, struct health *health)
{
    const struct component *c = component_of(cluster_of(p), &seaweed_master);
    const struct member *m = reachable_member(cluster_of(p), &seaweed_master);
    const struct answer *answer = NULL;
    if (m && seaweed_most_are_ready(c)) /* else the kubelets say the same */
        TRY(seaweed_get(p, m, "/dir/status", &answer));
    if (answer && answer->failure) {
        health->members = NULL;
        health_complain(health, "%s does not answer: %s", m->name, answer->failure);
        return DONE;
    }
    health->availability = UNAVAILABLE;
    health_complain(health, "no leader has a majority of the masters");
    return DONE;
}

static struct outcome judge_topology(struct pass *p, const struct member *leader,
                                     struct health *health)
{
    struct topology topology;
    const json_t *directory;
    const char *trouble;
    TRY(seaweed_ask_leader(p, leader, &topology, &directory, &trouble));
    if (trouble) {
        health_complain(health, "%s", trouble);
        return DONE;
    }
    const char *id = string_at(directory, "TopologyId");
    health->database_id = is_empty(id) ? NULL : textf("%.64s", id);
    return seaweed_judge_volumes(p, directory, &topology, health);
}

/* The kubelet already asks them all that they can tell. */
static void judge_gateways(struct pass *p, const struct role *role, struct health *health)
{
    const struct component *c = component_of(cluster_of(p), role);
    each_member(m, c) {
        if (!member_is_ready(m) && m->state == MEMBER_ACTIVE)
            health_complain(health, "%s is not ready", m->name);
        health_note_member(health, m)->healthy = member_is_ready(m);
    }
    if (c->replicas && !has_ready_member(c) && !health->outage)
        health->outage = role == &seaweed_s3 ? "no S3 gateway is ready" : "no filer is ready";
}

struct outcome seaweed_observe(struct pass *p, struct health *health)
{
    const struct member *leader;
    TRY(judge_masters(p, health, &leader));
    if (!leader)
        return explain_silence(p, health);
    health->availability = AVAILABLE;
    TRY(judge_topology(p, leader, health));
    judge_gateways(p, &seaweed_filer, health);
    judge_gateways(p, &seaweed_s3, health);
    return DONE;
}
