/* What each fault costs a fleet of 1,000 clusters, in simulated time. */
#include "tests/sim/world.h"
#include "tests/unit/unit.h"

#define CLUSTERS 1000
#define SEEDS 4
#define GLANCE ((millis)20)
#define AFTERMATH (20 * SECONDS)

struct cost {
    millis wait;               /* the longest that a shard had no working owner */
    millis edit;               /* the longest that an edit took to reach one */
    struct shard_set troubled; /* the shards that were ever without one */
};

static struct process *worker_number(struct world *world, int number)
{
    return &world->processes[COORDINATORS + number];
}

static void assert_converged(struct world *world)
{
    const char *why = world_failed(world) ? world->failure.text : why_not_converged(world);
    if (why)
        fail_msg("seed %d: %s", (int)world->seed, why);
}

static struct world *start_fleet(int seed, int clusters, int workers)
{
    struct world *world = world_new(seed, clusters, 0, false);
    world->longest_drain = world->longest_first_list = 100;
    for (int node = 0; node < COORDINATORS + workers; node++) {
        if (node != COORDINATORS - 1)
            process_start(&world->processes[node], node_name(node));
        world_run(world, roll(world, 0, 200));
    }
    world_run(world, roll(world, 5 * SECONDS, 6 * SECONDS));
    assert_converged(world);
    return world;
}

static bool has_arrived(struct world *world, int index)
{
    const struct sample *sample = &world->api.samples[index];
    each_sim_worker(worker, world) {
        struct shard_set served = served_shards(worker);
        if (shards_have(&served, sample->shard))
            return worker->versions[index] == sample->version;
    }
    return false;
}

/* Edits one cluster after another meanwhile, each as soon as the last has arrived. */
static struct cost watch(struct world *world, millis duration)
{
    struct cost cost = { 0 };
    struct shard_set waiting = { 0 };
    millis served_at[SHARD_COUNT] = { 0 }, edited_at = 0;
    int edited = -1;
    for (millis end = world->now + duration; world->now < end && !world_failed(world);) {
        if (edited < 0 || (has_arrived(world, edited) && world->now - edited_at > 400)) {
            edited = (int)roll(world, 0, world->api.sample_count - 1);
            edited_at = world->now;
            api_set_resource(world, edited, true);
        }
        if (!has_arrived(world, edited))
            cost.edit = MAX(cost.edit, world->now + GLANCE - edited_at);
        world_run(world, GLANCE);

        struct shard_set unserved;
        memset(&unserved, 0xff, sizeof unserved);
        each_sim_worker(worker, world)
            unserved = shards_without(unserved, served_shards(worker));
        each_shard(shard, &unserved) {
            if (!shards_have(&waiting, shard))
                served_at[shard] = world->now - GLANCE;
            cost.wait = MAX(cost.wait, world->now + GLANCE - served_at[shard]);
        }
        waiting = unserved;
        cost.troubled = shards_either(cost.troubled, unserved);
    }
    world_run(world, 100);
    assert_converged(world);
    return cost;
}

static void assert_balanced(struct world *world)
{
    const struct shard_map *map = world->api.current.map;
    for (int i = 0; i < map->count; i++)
        assert_true(map->entries[i].clusters <= 1.05 * CLUSTERS / map->count);
}

struct scenario {
    const char *name;
    void (*happen)(struct world *world);
    millis wait, edit; /* at most */
    bool only_its_own; /* no shard but the first worker's may wait */
    bool moves_nothing;
};

static void check_scenario(void **state)
{
    const struct scenario *scenario = *state;
    struct cost worst = { 0 };
    for (int seed = 1; seed <= SEEDS; seed++) {
        struct world *world = start_fleet(seed, CLUSTERS, 3);
        assert_int_equal(world->gains, SHARD_COUNT);
        struct shard_set own = worker_number(world, 0)->held;

        scenario->happen(world);
        struct cost cost = watch(world, AFTERMATH);
        assert_in_range(cost.wait, 0, scenario->wait);
        assert_in_range(cost.edit, 0, scenario->edit);
        if (scenario->only_its_own)
            assert_true(shards_equal(cost.troubled, own));
        if (scenario->moves_nothing)
            assert_int_equal(world->gains, SHARD_COUNT);
        assert_balanced(world);
        worst = (struct cost){ MAX(worst.wait, cost.wait), MAX(worst.edit, cost.edit) };
        world_free(world);
    }
    print_message("longest wait %ld ms, longest edit %ld ms\n", (long)worst.wait, (long)worst.edit);
}

static void add_worker(struct world *world)
{
    process_start(worker_number(world, 3), "new");
}

static void add_namesake(struct world *world)
{
    process_start(worker_number(world, 3), node_name(COORDINATORS));
}

static void stop_worker(struct world *world)
{
    process_stop(worker_number(world, 0));
}

static void kill_worker(struct world *world)
{
    process_kill(worker_number(world, 0));
}

/* It wakes before the end, and takes a share again, for which others' shards wait a moment. */
static void freeze_worker(struct world *world)
{
    worker_number(world, 0)->frozen_until = world->now + AFTERMATH - 5 * SECONDS;
}

static void stop_leader(struct world *world)
{
    process_stop(world_leader(world));
}

static void stop_leader_and_worker(struct world *world)
{
    stop_leader(world);
    stop_worker(world);
}

static void kill_leader(struct world *world)
{
    process_kill(world_leader(world));
}

static void isolate_leader(struct world *world)
{
    each_sim_worker(worker, world) {
        cut(world, worker->node, world_leader(world)->node, HOURS);
        cut(world, world_leader(world)->node, worker->node, HOURS);
    }
}

static void stop_api_briefly(struct world *world)
{
    world->api.down_until = world->now + 3 * SECONDS;
}

static void test_a_long_outage_moves_nothing(void **state)
{
    struct world *world = start_fleet(1, CLUSTERS, 3);
    struct shard_set before[3];
    for (int i = 0; i < 3; i++)
        before[i] = worker_number(world, i)->held;
    world->api.down_until = world->now + 60 * SECONDS;
    cut(world, COORDINATORS, API, 66 * SECONDS); /* one is slow to come back */

    assert_in_range(watch(world, 80 * SECONDS).wait, 40 * SECONDS, 60 * SECONDS);
    for (int i = 0; i < 3; i++)
        assert_true(shards_equal(before[i], worker_number(world, i)->held));
    world_free(world);
}

static void test_a_worker_without_the_api_gives_up_its_shards(void **state)
{
    struct world *world = start_fleet(1, CLUSTERS, 3);
    cut(world, COORDINATORS, API, HOURS);
    world_run(world, 12 * SECONDS);
    assert_true(shards_empty(worker_number(world, 0)->held));
    assert_int_equal(shard_map_unowned(world->api.current.map), 0);
    world_free(world);
}

static void test_growth_and_rest_move_nothing(void **state)
{
    struct world *world = world_new(1, 400, 0, false);
    for (int i = 0; i < world->api.sample_count; i++)
        world->api.samples[i].version = world->api.samples[i].permanent = 0;
    for (int node = 0; node < PROCESSES; node++)
        process_start(&world->processes[node], node_name(node));
    world_run(world, 3 * SECONDS);
    for (int i = 0; i < world->api.sample_count; i++) {
        api_set_resource(world, i, true);
        world_run(world, 100);
    }
    int revision = world->api.revision;
    world_run(world, 1 * MINUTES);

    assert_converged(world);
    assert_int_equal(world->gains, SHARD_COUNT);
    assert_int_equal(world->snapshots, SHARD_COUNT);
    assert_in_range(world->api.revision - revision, 59, 61);
    world_free(world);
}

static struct scenario scenarios[] = {
    { "worker added", add_worker, 2 * SECONDS, 2 * SECONDS },
    { "second process under one identity", add_namesake, 2 * SECONDS, 2 * SECONDS },
    { "worker stopped", stop_worker, 2 * SECONDS, 2 * SECONDS, .only_its_own = true },
    { "worker killed", kill_worker, 13 * SECONDS, 13 * SECONDS, .only_its_own = true },
    { "worker frozen", freeze_worker, 13 * SECONDS, 13 * SECONDS },
    { "leader stopped", stop_leader, 0, 2 * SECONDS, .moves_nothing = true },
    { "leader and worker stopped", stop_leader_and_worker, 2 * SECONDS, 2 * SECONDS,
      .only_its_own = true },
    { "leader killed", kill_leader, 0, 7 * SECONDS, .moves_nothing = true },
    { "leader cut off from the workers", isolate_leader, 0, 7 * SECONDS, .moves_nothing = true },
    { "Lease deleted", delete_lease, 0, 2 * SECONDS, .moves_nothing = true },
    { "API server down for 3 s", stop_api_briefly, 0, 5 * SECONDS, .moves_nothing = true },
};

int main(void)
{
    struct CMUnitTest tests[ARRAY_LEN(scenarios) + 3] = {
        cmocka_unit_test(test_a_long_outage_moves_nothing),
        cmocka_unit_test(test_a_worker_without_the_api_gives_up_its_shards),
        cmocka_unit_test(test_growth_and_rest_move_nothing),
    };
    for (size_t i = 0; i < ARRAY_LEN(scenarios); i++)
        tests[3 + i] = (struct CMUnitTest){ scenarios[i].name, check_scenario,
                                            .initial_state = &scenarios[i] };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
