/* What a health check says of volume servers, and of the copies on them. */
#include "worker/engines/seaweedfs/volumes.h"

#define SHARDS_PER_VOLUME 14
#define MOST_MENDABLE 16

static bool is_listed_alike(const json_t *volume)
{
    const json_t *first = NULL;
    each_field(address, copy, json_at(volume, "listed")) {
        first = first ? first : copy;
        if (!copies_count_alike(copy, first))
            return false;
    }
    return true;
}

/* Heartbeats come at different moments, so any volume in use is a suspect. Its servers decide. */
static struct outcome ask_about_suspects(struct pass *p, struct topology *topology)
{
    json_auto_t *addresses = json_object();
    each_field(id, volume, topology->volumes)
        if (!is_listed_alike(volume))
            json_object_update(addresses, json_at(volume, "listed"));
    struct outcome verdict = DONE;
    each_field(address, copy, addresses) {
        const struct member *m = seaweed_server_at(cluster_of(p), address);
        const struct answer *answer;
        if (m && seaweed_get(p, m, "/status", &answer) != DONE)
            verdict = STEP_WAIT;
        else if (m)
            topology_add_own(topology, address, answer_json(p, answer));
    }
    return verdict;
}

static int judge_contents(struct pass *p, struct topology *topology, struct health *health)
{
    const json_t *miscounted = json_at(record_fact(cluster_of(p), SEAWEED_LEDGER), "miscounted");
    int differing = 0;
    each_field(id, volume, topology->volumes) {
        int64_t gap = volume_gap(volume), fewest = INT64_MAX;
        if (gap <= MAX(integer_at(miscounted, id), 0))
            continue;
        differing++;
        bool is_writable = true;
        each_field(address, copy, json_at(volume, "own")) {
            fewest = MIN(fewest, copy_entries(copy));
            is_writable &= !true_at(copy, "ReadOnly");
        }
        each_field(address, copy, json_at(volume, "own"))
            if (copy_entries(copy) > fewest)
                json_put(topology->servers, json_true(), address, "lastCopy");
        if (is_writable && json_object_size(json_at(health->facts, "mendable")) < MOST_MENDABLE)
            json_put(health->facts, json_integer(gap), "mendable", id);
    }
    if (differing)
        seaweed_warn(p, health, "the copies of %d volume(s) differ", differing);
    return differing;
}

static void judge_server(struct pass *p, const struct topology *topology, const struct member *m,
                         struct health *health)
{
    const char *address = seaweed_address(m);
    const json_t *server = json_at(topology->servers, address);
    if (!server && m->state == MEMBER_ACTIVE)
        health_complain(p, health, "the masters do not list %s%s", m->name,
                        topology->lacking
                            ? textf(", so %d volume(s) have too few copies", topology->lacking)
                            : "");
    bool is_leaving = m->state == MEMBER_DRAINING || m->state == MEMBER_EVICTING;
    health_note_member(
        health, m,
        json_make("{healthy: %p, shards: %p, lastCopy: %p, stuck: %p}", json_boolean(server),
                  json_share(json_at(server, "shards")), json_share(json_at(server, "lastCopy")),
                  is_leaving && !topology_can_empty(topology, address) ? json_true() : NULL));
}

/* NULL if a volume can be created. */
static const char *why_no_room(struct pass *p, const struct topology *topology)
{
    struct replication replication = seaweed_replication(cluster_of(p));
    if (topology_has_room(topology, replication))
        return NULL;
    if (layout_fits(topology->layout, replication))
        return "no volume can be created: the disks are full; add volume servers, raise "
               "storage.size or lower spec.seaweedfs.volumeSize";
    bool by_zone = false;
    each_component(c, cluster_of(p))
        by_zone |= c->role == &seaweed_volume && c->member_count && seaweed_rack_is_zone(c);
    return textf("no volume can be created: the racks of the %zu listed server(s) do not allow "
                 "replication %s%s",
                 json_object_size(topology->servers), seaweed_replication_text(cluster_of(p)),
                 by_zone ? "; a rack is the pod's label topology.kubernetes.io/zone" : "");
}

/* A bucket is a collection. The one without a name has the filer's own log. */
static bool takes_writes(const json_t *directory)
{
    json_auto_t *buckets = json_object();
    bool has_any = false;
    each_element(layout, json_at(directory, "Topology", "Layouts")) {
        const char *name = string_at(layout, "collection");
        bool is_writable = json_array_size(json_at(layout, "writables"));
        if (is_empty(name))
            has_any |= is_writable;
        else
            json_put(buckets, json_boolean(is_writable || true_at(buckets, name)), name);
    }
    each_field(name, is_writable, buckets)
        if (!json_is_true(is_writable))
            return false;
    return has_any || json_object_size(buckets);
}

/* Never a problem, since the cure may be a restart into other racks or limits. */
static void judge_room(struct pass *p, const json_t *directory, const struct topology *topology,
                       struct health *health)
{
    const char *why = why_no_room(p, topology);
    if (!why)
        return;
    seaweed_warn(p, health, "%s", why);
    if (!takes_writes(directory) && !health->outage)
        health->outage = textf("writes fail: %s%s%s", health->problem ? health->problem : "",
                               health->problem ? "; " : "", why);
}

struct outcome seaweed_judge_volumes(struct pass *p, const json_t *directory,
                                     struct topology *topology, struct health *health)
{
    struct outcome asked = ask_about_suspects(p, topology);
    TRY(seaweed_judge_losses(p, topology, health));
    TRY(asked);
    int differing = judge_contents(p, topology, health);
    /* The masters give only the number of shards on each server. */
    if (topology->shards % SHARDS_PER_VOLUME)
        seaweed_warn(p, health,
                     "at least %d erasure shard(s) are missing; ec.rebuild restores them",
                     SHARDS_PER_VOLUME - topology->shards % SHARDS_PER_VOLUME);

    /* The masters put new volumes on leaving servers too, so this copy is judged as they gave it.
     */
    struct topology for_clients = *topology;
    for_clients.servers = keep(json_deep_copy(topology->servers));
    seaweed_annotate(cluster_of(p), topology);
    each_component(c, cluster_of(p))
        each_member(m, c)
            if (c->role == &seaweed_volume && member_wants_pod(m))
                judge_server(p, topology, m, health);
    if (topology->lacking)
        health_complain(p, health, "%d volume(s) have too few copies%s", topology->lacking,
                        topology->can_repair ? "" : ", and no server has a place for them");
    judge_room(p, directory, &for_clients, health);

    json_object_update_new(
        health->facts,
        json_make("{volumes: %zu, lacking: %d, differing: %d, canRepair: %p, untidy: %p}",
                  json_object_size(topology->volumes), topology->lacking, differing,
                  json_boolean(topology->can_repair),
                  json_boolean(seaweed_is_untidy(cluster_of(p), topology))));
    return DONE;
}
