#include "tests/sim/world.h"

/* A frozen worker counts: it may wake at any moment, and write. */
void check_one_owner(struct world *world)
{
    struct shard_set owned = { 0 };
    each_sim_worker(worker, world) {
        if (world->now >= worker->grant_ends)
            continue;
        for (int i = 0; i < SHARD_WORDS; i++) {
            uint64_t twice = owned.words[i] & worker->held.words[i];
            if (twice)
                world_fail(world, "%s, shard %d: two owners: another's grant is live too",
                           node_name(worker->node), 64 * i + __builtin_ctzll(twice));
            owned.words[i] |= worker->held.words[i];
        }
    }
}

struct process *world_leader(struct world *world)
{
    each_coordinator(process, world)
        if (process->nonce && process->nonce == world->api.current.lease.nonce &&
            world->api.current.map && coordinator_leads(process->coordinator))
            return process;
    return NULL;
}

struct shard_set served_shards(const struct process *worker)
{
    bool working = process_is_up(worker) && worker->world->now < worker->grant_ends;
    return working ? shards_both(worker->held, worker->fed) : (struct shard_set){ 0 };
}

static bool has_newest(const struct process *worker)
{
    const struct api *api = &worker->world->api;
    for (int i = 0; i < api->sample_count; i++)
        if (shards_have(&worker->held, api->samples[i].shard) &&
            worker->versions[i] != api->samples[i].version)
            return false;
    return true;
}

const char *why_not_converged(struct world *world)
{
    int leaders = 0;
    each_coordinator(process, world)
        leaders += process->nonce && coordinator_leads(process->coordinator);
    if (leaders != 1 || !world_leader(world))
        return "there is not exactly one leader";

    struct shard_set served = { 0 };
    int workers = 0;
    each_sim_worker(worker, world) {
        if (!worker->nonce)
            continue;
        if (shards_empty(worker->held))
            return "a worker has no shards";
        if (!has_newest(worker) || !shards_empty(worker->in_snapshot))
            return "a worker lacks the newest spec";
        served = shards_either(served, served_shards(worker));
        workers++;
    }
    if (shards_count(&served) != SHARD_COUNT)
        return "a shard has no owner";
    const struct shard_map *map = world->api.current.map;
    return shard_map_unowned(map) || map->count != workers ? "the Lease tells otherwise" : NULL;
}
