/*
 * Each run picks a few kinds of fault and inflicts only those, in bursts. That reaches rare
 * coincidences far sooner than a little of everything does.
 */
#include <stdio.h>

#include "tests/sim/world.h"

/* Around the protocol's own limits more often than not. */
static millis some_time(struct world *world)
{
    static const millis limits[] = { 1500, 6 * SECONDS, 12 * SECONDS, 25 * SECONDS };
    millis limit = limits[roll(world, 0, ARRAY_LEN(limits) - 1)];
    return roll(world, limit / 3, limit);
}

struct process *some_worker(struct world *world)
{
    struct process *worker = NULL;
    for (int tries = 0; tries < 4 && !(worker && worker->nonce); tries++)
        worker = &world->processes[roll(world, COORDINATORS, PROCESSES - 1)];
    return worker;
}

struct process *some_coordinator(struct world *world)
{
    struct process *leader = world_leader(world);
    return leader && chance(world, 80) ? leader
                                       : &world->processes[roll(world, 0, COORDINATORS - 1)];
}

static struct process *some_process(struct world *world)
{
    return chance(world, 50) ? some_worker(world) : some_coordinator(world);
}

static void start_one(struct world *world, int from, int to)
{
    struct process *process = &world->processes[roll(world, from, to - 1)];
    if (!process->nonce)
        process_start(process, node_name(chance(world, 25) ? from : process->node));
}

static void start_worker(struct world *world)
{
    start_one(world, COORDINATORS, PROCESSES);
}

static void start_coordinator(struct world *world)
{
    start_one(world, 0, COORDINATORS);
}

static void crash(struct world *world)
{
    struct process *process = some_process(world);
    process_kill(process);
    if (chance(world, 60))
        process_start(process, node_name(process->node));
}

static void stop_worker(struct world *world)
{
    start_worker(world);
    process_stop(some_worker(world));
}

static void stop_coordinator(struct world *world)
{
    start_coordinator(world);
    process_stop(some_coordinator(world));
}

static void freeze(struct world *world)
{
    struct process *process = some_process(world);
    if (!process_is_up(process))
        return;
    process->frozen_until = world->now + some_time(world);
    trace(world, process->node, "is frozen until %.3f", (double)process->frozen_until / SECONDS);
}

void cut(struct world *world, int from, int to, millis duration)
{
    world->cut_until[from][to] = world->now + duration;
    trace(world, from, "cannot send to %s for %.3f s", node_name(to), (double)duration / SECONDS);
}

static void separate(struct world *world, int a, int b)
{
    millis duration = some_time(world);
    int64_t ways = roll(world, 0, 3);
    if (ways != 0)
        cut(world, a, b, duration);
    if (ways != 1)
        cut(world, b, a, duration);
}

static void cut_from_leader(struct world *world)
{
    int worker = some_worker(world)->node;
    separate(world, worker, some_coordinator(world)->node);
}

static void cut_coordinator_from_api(struct world *world)
{
    separate(world, some_coordinator(world)->node, API);
}

static void cut_worker_from_api(struct world *world)
{
    separate(world, some_worker(world)->node, API);
}

static void isolate_coordinator(struct world *world)
{
    int node = some_coordinator(world)->node;
    millis duration = some_time(world);
    each_sim_worker(worker, world)
        cut(world, worker->node, node, duration);
}

static void set_weather(struct world *world, int from, int to)
{
    static const int odds[] = { 0, 0, 20, 50, 100 };
    static const millis lateness[] = { 100, 1 * SECONDS, 1950, 5 * SECONDS, 15 * SECONDS };
    struct weather *weather = &world->weather[from][to];
    weather->until = world->now + some_time(world);
    weather->lost = odds[roll(world, 0, 3)];
    weather->doubled = odds[roll(world, 0, 4)];
    weather->late = odds[roll(world, 1, 4)];
    weather->lateness = lateness[roll(world, 0, 4)];
    trace(world, from, "to %s until %.3f: %d%% lost, %d%% doubled, %d%% up to %ld ms late",
          node_name(to), (double)weather->until / SECONDS, weather->lost, weather->doubled,
          weather->late, (long)weather->lateness);
}

static void storm_between(struct world *world, int a, int b)
{
    if (chance(world, 70))
        set_weather(world, a, b);
    if (chance(world, 70))
        set_weather(world, b, a);
}

static void wire_storm(struct world *world)
{
    int leader = some_coordinator(world)->node;
    each_sim_worker(worker, world)
        if (chance(world, 50))
            storm_between(world, worker->node, leader);
}

static void api_storm(struct world *world)
{
    storm_between(world, some_process(world)->node, API);
}

static void take_api_down(struct world *world, millis duration)
{
    world->api.down_until = MAX(world->api.down_until, world->now + duration);
    trace(world, API, "is down until %.3f", (double)world->api.down_until / SECONDS);
}

static void api_outage(struct world *world)
{
    take_api_down(world, some_time(world));
}

static bool api_is_up(const struct world *world)
{
    return world->now >= world->api.down_until;
}

void delete_lease(struct world *world)
{
    if (!api_is_up(world))
        return;
    trace(world, API, "the Lease is deleted");
    api_replace_lease(world, &(struct stored_lease){ 0 });
}

static void edit_lease(struct world *world)
{
    static const char *const edits[] = { "a label", "no holder", "another holder", "no map",
                                         "another term" };
    if (!api_is_up(world) || !world->api.current.map)
        return;
    auto_free struct shard_map *empty = shard_map_new(0);
    struct stored_lease edited = world->api.current;
    int64_t edit = roll(world, 0, ARRAY_LEN(edits) - 1);
    if (edit == 1 || edit == 2)
        snprintf(edited.lease.holder, sizeof edited.lease.holder, "%s", edit == 1 ? "" : "nobody");
    else if (edit == 3)
        edited.map = empty; /* which is how any edited map reads */
    else if (edit == 4)
        edited.lease.term = chance(world, 50) ? 0 : INT32_MAX;
    trace(world, API, "the Lease is edited: %s", edits[edit]);
    api_replace_lease(world, &edited);
}

static const struct stored_lease *old_copy(struct world *world)
{
    const struct stored_lease *copy = api_old_copy(world, chance(world, 50) ? 6 : LEASE_HISTORY);
    /* A release is the most tempting thing to replay. */
    for (int tries = chance(world, 50) ? 30 : 0; copy && *copy->lease.holder && tries; tries--)
        copy = api_old_copy(world, LEASE_HISTORY);
    return copy;
}

void apply_copy(struct world *world, const struct stored_lease *copy)
{
    if (!copy || !copy->map || !api_is_up(world))
        return;
    trace(world, API, "an old copy of the Lease is applied: \"%s\" in term %u", copy->lease.holder,
          copy->lease.term);
    api_replace_lease(world, copy);
}

/* The protocol assumes that this takes a Lease's duration, by the slowest clock. */
void restore_from(struct world *world, const struct stored_lease *copy)
{
    if (!copy || !copy->map || !api_is_up(world))
        return;
    trace(world, API, "is restored from a backup: \"%s\" in term %u", copy->lease.holder,
          copy->lease.term);
    api_rewind(world, copy);
    take_api_down(world, roll(world, LEASE_DURATION + 100, 8 * SECONDS));
}

static void replay_lease(struct world *world)
{
    apply_copy(world, old_copy(world));
}

static void restore_backup(struct world *world)
{
    restore_from(world, old_copy(world));
}

static void edit_resources(struct world *world)
{
    struct api *api = &world->api;
    bool purge = chance(world, 20), large = chance(world, 3);
    for (int i = 0; i < api->sample_count && api_is_up(world); i++) {
        if (!purge && !chance(world, 15))
            continue;
        api->samples[i].padding = large ? roll(world, 0, 2 * FEED_BATCH_SIZE) : 0;
        api_set_resource(world, i, api->samples[i].permanent || (!purge && chance(world, 90)));
    }
}

typedef void fault_fn(struct world *world);

/* clang-format off */
static fault_fn *const faults[] = {
    start_worker, start_coordinator, stop_worker, stop_coordinator, crash, freeze,
    cut_from_leader, cut_coordinator_from_api, cut_worker_from_api, isolate_coordinator,
    wire_storm, api_storm, api_outage,
    delete_lease, edit_lease, replay_lease, restore_backup, edit_resources,
    maroon_leader, depose_leader_mid_move, lend_workers, restore_absent_leader, replay_handover,
};
/* clang-format on */

void inflict_faults(struct world *world, millis duration)
{
    fault_fn *chosen[ARRAY_LEN(faults)];
    int64_t count = chance(world, 15) ? (int64_t)ARRAY_LEN(chosen) : roll(world, 2, 6);
    for (int i = 0; i < count; i++)
        chosen[i] = faults[roll(world, 0, ARRAY_LEN(faults) - 1)];

    millis lull = chance(world, 50) ? 4 * SECONDS : 16 * SECONDS;
    for (millis end = world->now + duration; world->now < end && !world_failed(world);) {
        chosen[roll(world, 0, count - 1)](world);
        if (chance(world, 20))
            edit_resources(world);
        world_run(world, roll(world, 0, chance(world, 35) ? lull : chance(world, 50) ? 1500 : 50));
    }
}

static void ensure_one(struct world *world, int from, int to)
{
    each_process(process, world, from, to)
        if (process->nonce && !process->stopping)
            return;
    struct process *process = &world->processes[from];
    process_kill(process);
    process_start(process, node_name(from));
}

/* Frozen processes, outages and late messages take their own time. */
void heal(struct world *world)
{
    trace(world, API, "no more faults");
    memset(world->cut_until, 0, sizeof world->cut_until);
    memset(world->weather, 0, sizeof world->weather);
    ensure_one(world, 0, COORDINATORS);
    ensure_one(world, COORDINATORS, PROCESSES);
}
