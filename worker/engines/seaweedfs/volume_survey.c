/* Asks where volumes are at this moment. */
#include "worker/engines/seaweedfs/volumes.h"

static void annotate(const struct cluster *cluster, struct topology *topology)
{
    each_link(server, topology->servers) {
        auto_free char *name = xstrndup(server->address, strcspn(server->address, "."));
        const struct member *m = member_named(cluster, name);
        if (m &&
            (m->component->role != &seaweed_volume || !equal(member_address(m), server->address)))
            m = NULL;
        server->member = m;
        server->node = m && m->pod ? m->pod->pod.node : NULL;
        server->takes_no_copies = !m || (m->state != MEMBER_ACTIVE && m->state != MEMBER_JOINING);
    }
    struct volume *volume;
    each_link(move, cluster->facts->ledger.moves)
        if ((volume = topology_volume(topology, move->name)))
            volume->move = move;
    each_link(gap, cluster->facts->ledger.miscounted)
        if ((volume = topology_volume(topology, gap->name)))
            volume->miscount = gap->entries;
}

struct outcome seaweed_ask_leader(struct pass *p, const struct member *leader,
                                  struct topology *topology, const json_t **directory,
                                  const char **trouble)
{
    const struct answer *servers, *volumes;
    struct outcome listing = seaweed_get(p, leader, "/vol/status", &volumes);
    TRY(seaweed_get(p, leader, "/dir/status", &servers));
    TRY(listing);
    *directory = answer_json(servers);
    *trouble = NULL;
    if (topology_read(*directory, answer_json(volumes), topology))
        annotate(cluster_of(p), topology);
    else
        *trouble = textf("%s does not give the topology: %s", leader->name,
                         answer_summary(*directory ? volumes : servers));
    return DONE;
}

struct outcome seaweed_ask_server(struct pass *p, const struct member *m, struct inventory *own)
{
    const struct answer *answer;
    TRY(seaweed_get(p, m, "/status", &answer));
    if (inventory_read(answer_json(answer), own))
        return DONE;
    return waiting(REASON_UNHEALTHY, "%s does not list its volumes: %s", m->name,
                   answer_summary(answer));
}

struct outcome seaweed_ask_servers(struct pass *p, struct topology *topology, bool only_suspects)
{
    struct outcome outcome = DONE;
    each_link(server, topology->servers) {
        if (!server->member || (only_suspects && !server->is_suspect))
            continue;
        struct inventory own = { 0 };
        struct outcome asked = seaweed_ask_server(p, server->member, &own);
        if (is_done(asked))
            topology_add_own(topology, server, own);
        if (!only_suspects || is_in_flight(asked))
            outcome = combine(outcome, asked);
    }
    return outcome;
}

struct outcome seaweed_survey(struct pass *p, struct topology *topology)
{
    const struct member *leader = leader_of(component_of(cluster_of(p), &seaweed_master));
    if (!leader)
        return waiting(REASON_UNHEALTHY, "the masters have no leader");

    const json_t *directory;
    const char *trouble;
    TRY(seaweed_ask_leader(p, leader, topology, &directory, &trouble));
    if (trouble)
        return waiting(REASON_UNHEALTHY, "%s", trouble);
    /* After an election the servers report one by one, and until then copies seem to be missing. */
    each_volume_server(m, cluster_of(p))
        if (m->health->healthy && !topology_server(topology, m))
            return waiting(REASON_UNHEALTHY, "the masters do not list %s", m->name);
    return seaweed_ask_servers(p, topology, false);
}
