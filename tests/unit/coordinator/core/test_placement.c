#include "coordinator/core/placement.h"

#include <stdio.h>

#include "drover/wire.h"
#include "tests/unit/unit.h"

#define SEEDS 10

struct fleet {
    int seed, total, workers;
    int clusters[SHARD_COUNT];
    struct shard_set shares[WORKERS_MAX];
};

static void grow_to(struct fleet *fleet, int total)
{
    for (; fleet->total < total; fleet->total++) {
        char name[32];
        snprintf(name, sizeof name, "db-%d-%d", fleet->seed, fleet->total);
        fleet->clusters[shard_of("tenant", name)]++;
    }
}

static struct shard_set placed(const struct fleet *fleet)
{
    struct shard_set all = { 0 };
    for (int i = 0; i < fleet->workers; i++) {
        assert_true(shards_empty(shards_both(all, fleet->shares[i])));
        all = shards_either(all, fleet->shares[i]);
    }
    return all;
}

/* Returns the clusters that were taken from a worker; counts such shards in `shards`, if given. */
static int place(struct fleet *fleet, int *shards)
{
    struct fleet before = *fleet;
    struct placement placement = { fleet->clusters, fleet->shares, fleet->workers };
    struct shard_set all;
    memset(&all, 0xff, sizeof all);
    placement_fill(&placement, shards_without(all, placed(fleet)));
    placement_even_out(&placement);
    assert_true(shards_equal(placed(fleet), all));

    struct shard_set moved = { 0 };
    for (int i = 0; i < fleet->workers; i++)
        moved = shards_either(moved, shards_without(before.shares[i], fleet->shares[i]));
    if (shards)
        *shards = shards_count(&moved);
    return clusters_in(fleet->clusters, moved);
}

static int load(const struct fleet *fleet, int worker)
{
    return clusters_in(fleet->clusters, fleet->shares[worker]);
}

static void assert_at_rest(struct fleet *fleet)
{
    int shards;
    place(fleet, &shards);
    assert_int_equal(shards, 0);
}

static void assert_within_5_percent(const struct fleet *fleet)
{
    for (int i = 0; i < fleet->workers; i++)
        if (load(fleet, i) > 1.05 * fleet->total / fleet->workers)
            fail_msg("seed %d: one of %d workers has %d of %d clusters", fleet->seed,
                     fleet->workers, load(fleet, i), fleet->total);
}

static void test_an_empty_fleet_shares_shards_evenly(void **state)
{
    struct fleet fleet = { 0 };
    for (fleet.workers = 1; fleet.workers <= WORKERS_MAX; fleet.workers++) {
        place(&fleet, NULL);
        for (int i = 0; i < fleet.workers; i++)
            assert_in_range(shards_count(&fleet.shares[i]), SHARD_COUNT / fleet.workers,
                            SHARD_COUNT / fleet.workers + 1);
    }
}

static void test_a_new_worker_takes_its_share_and_little_else_moves(void **state)
{
    static const int totals[] = { 1000, 5000 };
    for (int seed = 0; seed < SEEDS * (int)ARRAY_LEN(totals); seed++) {
        struct fleet fleet = { seed, .workers = 1 };
        grow_to(&fleet, totals[seed % ARRAY_LEN(totals)]);
        place(&fleet, NULL);
        while (++fleet.workers <= 32) {
            int moved = place(&fleet, NULL);
            assert_within_5_percent(&fleet);
            if (fleet.workers <= 16)
                assert_true(moved <= 1.25 * fleet.total / fleet.workers);
            assert_at_rest(&fleet);
        }
    }
}

static void test_only_the_shards_of_a_worker_that_goes_move(void **state)
{
    for (int seed = 0; seed < SEEDS; seed++) {
        struct fleet fleet = { seed, .workers = 8 };
        grow_to(&fleet, 1000);
        place(&fleet, NULL);
        while (--fleet.workers) {
            assert_at_rest(&fleet);
            assert_within_5_percent(&fleet);
        }
    }
}

static void test_a_small_fleet_grows_without_moves_and_a_large_one_with_few(void **state)
{
    for (int seed = 0; seed < SEEDS; seed++) {
        struct fleet fleet = { seed, .workers = 2 + seed };
        place(&fleet, NULL);
        while (fleet.total < LARGE_FLEET - 10) {
            grow_to(&fleet, fleet.total + 10);
            assert_at_rest(&fleet);
        }
        int moved = 0;
        while (fleet.total < 5000) {
            grow_to(&fleet, fleet.total + 10);
            moved += place(&fleet, NULL);
            assert_within_5_percent(&fleet);
        }
        assert_in_range(moved, 0, fleet.total / 10);
    }
}

static void test_a_small_fleet_is_even_after_a_worker_joins(void **state)
{
    struct fleet fleet = { .workers = 2 };
    place(&fleet, NULL);
    grow_to(&fleet, 200);
    fleet.workers++;
    place(&fleet, NULL);
    for (int i = 0; i < fleet.workers; i++) {
        assert_in_range(load(&fleet, i), 65, 68);
        assert_in_range(shards_count(&fleet.shares[i]), 84, 87);
    }
}

static void test_one_enormous_shard_unsettles_nobody(void **state)
{
    struct fleet fleet = { .workers = 3 };
    grow_to(&fleet, 1000);
    fleet.clusters[7] += 3000;
    place(&fleet, NULL);
    fleet.workers++;
    place(&fleet, NULL);
    assert_in_range(load(&fleet, 3), 320, 345);
    for (int total = 1010; total < 1200; total += 10) {
        grow_to(&fleet, total);
        assert_at_rest(&fleet);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_empty_fleet_shares_shards_evenly),
        cmocka_unit_test(test_a_new_worker_takes_its_share_and_little_else_moves),
        cmocka_unit_test(test_only_the_shards_of_a_worker_that_goes_move),
        cmocka_unit_test(test_a_small_fleet_grows_without_moves_and_a_large_one_with_few),
        cmocka_unit_test(test_a_small_fleet_is_even_after_a_worker_joins),
        cmocka_unit_test(test_one_enormous_shard_unsettles_nobody),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
