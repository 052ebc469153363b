/* Where volumes are at this moment, for a step that is about to act on them. */
#include "worker/engines/seaweedfs/volumes.h"

const struct member *seaweed_server_at(const struct cluster *cluster, const char *address)
{
    auto_free char *name = xstrndup(address, strcspn(address, "."));
    const struct member *m = member_named(cluster, name);
    return m && m->component->role == &seaweed_volume && equal(seaweed_address(m), address) ? m
                                                                                            : NULL;
}

void seaweed_annotate(const struct cluster *cluster, struct topology *topology)
{
    each_field(address, server, topology->servers) {
        const struct member *m = seaweed_server_at(cluster, address);
        if (m && m->pod)
            json_put(server, json_string(m->pod->pod.node), "node");
        if (!m || (m->state != MEMBER_ACTIVE && m->state != MEMBER_JOINING))
            json_put(server, json_integer(0), "free");
    }
}

static struct outcome ask_servers(struct pass *p, struct topology *topology)
{
    struct outcome verdict = DONE;
    each_field(address, server, topology->servers) {
        const struct member *m = seaweed_server_at(cluster_of(p), address);
        const struct answer *answer;
        if (!m)
            continue;
        if (seaweed_get(p, m, "/status", &answer) != DONE)
            verdict = STEP_WAIT;
        else if (!topology_add_own(topology, address, answer_json(p, answer)))
            verdict = waiting(REASON_UNHEALTHY, "%s does not list its volumes: %s", m->name,
                              answer_summary(p, answer));
    }
    return verdict;
}

struct outcome seaweed_survey(struct pass *p, struct topology *topology)
{
    const struct member *leader = NULL;
    each_member(m, component_of(cluster_of(p), &seaweed_master))
        if (health_says(&p->health, m, "leader"))
            leader = m;
    if (!leader)
        return waiting(REASON_UNHEALTHY, "the masters have no leader");

    const struct answer *directory, *volumes;
    struct outcome listing = seaweed_get(p, leader, "/vol/status", &volumes);
    TRY(seaweed_get(p, leader, "/dir/status", &directory));
    TRY(listing);
    if (!topology_read(answer_json(p, directory), answer_json(p, volumes), topology))
        return waiting(REASON_UNHEALTHY, "%s does not give the topology", leader->name);
    /* After an election the servers report one by one, and until then copies seem to be missing. */
    each_component(c, cluster_of(p))
        each_member(m, c)
            if (c->role == &seaweed_volume && health_says(&p->health, m, "healthy") &&
                !json_at(topology->servers, seaweed_address(m)))
                return waiting(REASON_UNHEALTHY, "the masters do not list %s", m->name);
    seaweed_annotate(cluster_of(p), topology);
    return ask_servers(p, topology);
}
