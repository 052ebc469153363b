/*
 * Faults in a row, each aimed at one rule, which chance alone would take millions of seeds to line
 * up. Their timing is still random, and so is whatever went before.
 */
#include "tests/sim/world.h"

#define LONG_ENOUGH (20 * SECONDS)

static void run_between(struct world *world, millis low, millis high)
{
    world_run(world, roll(world, low, high));
}

static void start_spare(struct world *world, int from, int to)
{
    each_process(process, world, from, to) {
        if (!process->nonce) {
            process_start(process, node_name(process->node));
            return;
        }
    }
}

/* The leader's node, once it has a rival. */
static int set_stage(struct world *world)
{
    start_spare(world, 0, COORDINATORS);
    run_between(world, 300, 1 * SECONDS);
    return some_coordinator(world)->node;
}

static void copy_free(struct stored_lease *copy)
{
    free(copy->map);
}

#define auto_copy CLEANUP(copy_free) struct stored_lease

static struct stored_lease take_copy(const struct world *world)
{
    const struct stored_lease *current = &world->api.current;
    return (struct stored_lease){ current->lease,
                                  current->map ? shard_map_copy(current->map) : NULL };
}

/* A leader goes on granting to a worker, and neither hears that there is a successor. */
void maroon_leader(struct world *world)
{
    int leader = set_stage(world);
    if (chance(world, 50)) {
        world->weather[API][leader] =
            (struct weather){ world->now + LONG_ENOUGH, .late = 100, .lateness = 1950 };
        run_between(world, 1 * SECONDS, 4 * SECONDS);
    }
    cut(world, leader, API, LONG_ENOUGH);
    cut(world, some_worker(world)->node, API, LONG_ENOUGH);
    if (chance(world, 50))
        delete_lease(world);
}

/* A leader gives a worker up for dead just after a successor has confirmed it. */
void depose_leader_mid_move(struct world *world)
{
    int leader = set_stage(world);
    cut(world, some_worker(world)->node, leader, LONG_ENOUGH);
    run_between(world, 6 * SECONDS, 9 * SECONDS);
    cut(world, leader, API, LONG_ENOUGH);
    delete_lease(world);
}

/* The workers follow a successor, move shards, and are back before the leader has noticed. */
void lend_workers(struct world *world)
{
    int leader = set_stage(world);
    auto_copy copy = take_copy(world);
    cut(world, leader, API, LONG_ENOUGH);
    each_sim_worker(worker, world)
        cut(world, worker->node, leader, 1500);
    struct stored_lease cleared = copy;
    *cleared.lease.holder = '\0';
    apply_copy(world, &cleared);
    start_spare(world, COORDINATORS, PROCESSES);
    run_between(world, 1500, 3500);
    apply_copy(world, &copy);
}

/* A leader comes back to find the Lease just as it left it, though others have led since. */
void restore_absent_leader(struct world *world)
{
    int leader = set_stage(world);
    millis absence = roll(world, 8 * SECONDS, 16 * SECONDS);
    cut(world, leader, API, absence);
    cut(world, API, leader, absence);
    auto_copy copy = take_copy(world);
    world_run(world, absence);
    restore_from(world, &copy);
    cut(world, some_worker(world)->node, API, LONG_ENOUGH);
}

/* A polite leader's last word is heard a second time, after the shards have moved on. */
void replay_handover(struct world *world)
{
    struct process *leader = &world->processes[set_stage(world)];
    process_stop(leader);
    for (int waited = 0; waited < 100 && *world->api.current.lease.holder; waited++)
        world_run(world, 1);
    auto_copy copy = take_copy(world);

    millis delay = roll(world, 2 * SECONDS, LONG_ENOUGH);
    if (chance(world, 50))
        cut(world, some_worker(world)->node, API, delay);
    start_spare(world, COORDINATORS, PROCESSES);
    world_run(world, delay);
    apply_copy(world, &copy);
}
