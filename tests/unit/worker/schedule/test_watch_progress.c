#include "tests/unit/dice.h"
#include "tests/unit/unit.h"
#include "worker/schedule/watch_progress.h"

static struct shard_set shards_from(int first, int count)
{
    struct shard_set shards = { 0 };
    for (int i = 0; i < count; i++)
        shards_add(&shards, first + i);
    return shards;
}

static void list_all_kinds(struct coverage *coverage, struct shard_set batch, int64_t version)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        coverage_begin_list(coverage, kind, batch);
        coverage_end_list(coverage, kind, version);
    }
}

static void a_wider_watch_starts_where_the_old_one_stood(void **state)
{
    struct coverage coverage = { 0 };
    coverage_gain(&coverage, shards_from(1, 1));
    list_all_kinds(&coverage, shards_from(1, 1), 100);
    assert_int_equal(coverage_begin_watch(&coverage, KIND_POD), 100);
    coverage_advance(&coverage, KIND_POD, 150);

    coverage_gain(&coverage, shards_from(2, 1));
    assert_true(shards_equal(coverage_complete(&coverage), shards_from(1, 1)));
    assert_true(shards_equal(coverage_begin_list(&coverage, KIND_POD, shards_from(1, 2)),
                             shards_from(2, 1)));
    coverage_end_list(&coverage, KIND_POD, 200);
    assert_true(coverage.kinds[KIND_POD].selector_changed);
    assert_int_equal(coverage_begin_watch(&coverage, KIND_POD), 150);

    assert_true(coverage_is_news(&coverage, KIND_POD, 1, 170));
    assert_false(coverage_is_news(&coverage, KIND_POD, 2, 170));
    coverage_advance(&coverage, KIND_POD, 170);
    assert_int_equal(coverage_position(&coverage, KIND_POD, 1), 170);
    assert_int_equal(coverage_position(&coverage, KIND_POD, 2), 200);
}

static void expiry_forgets_the_versions_of_one_kind(void **state)
{
    struct coverage coverage = { 0 };
    int clusters[SHARD_COUNT] = { 0 };
    coverage_gain(&coverage, shards_from(0, 3));
    list_all_kinds(&coverage, coverage.held, 900);
    coverage_begin_watch(&coverage, KIND_POD);

    coverage_expire(&coverage, KIND_POD);
    assert_true(shards_empty(coverage_complete(&coverage)));
    assert_int_equal(coverage_position(&coverage, KIND_POD, 1), 0);
    assert_true(shards_equal(coverage_next_batch(&coverage, clusters), coverage.held));

    list_all_kinds(&coverage, coverage.held, 40); /* restored from a backup */
    assert_int_equal(coverage_begin_watch(&coverage, KIND_POD), 40);
    assert_true(coverage_is_news(&coverage, KIND_POD, 1, 41));
    assert_int_equal(coverage_position(&coverage, KIND_JOB, 1), 900);
}

static int count_batches(int clusters_in_each_shard)
{
    struct coverage coverage = { 0 };
    int clusters[SHARD_COUNT], batches = 0;
    for (int shard = 0; shard < SHARD_COUNT; shard++)
        clusters[shard] = clusters_in_each_shard;
    coverage_gain(&coverage, shards_from(0, SHARD_COUNT));
    for (struct shard_set batch; !shards_empty(batch = coverage_next_batch(&coverage, clusters));) {
        list_all_kinds(&coverage, batch, 1);
        batches++;
    }
    assert_true(shards_equal(coverage_complete(&coverage), coverage.held));
    return batches;
}

static void only_big_gains_are_split(void **state)
{
    assert_int_equal(count_batches(0), 1);
    assert_int_equal(count_batches(1), 1);
    assert_int_equal(count_batches(4), 4);
    assert_int_equal(count_batches(400), 8);
}

static void the_selector_names_shards_in_decimal(void **state)
{
    auto_free char *selector =
        shard_selector(shards_either(shards_from(0, 2), shards_from(255, 1)));
    assert_string_equal(selector, "drover.dev/shard in (0,1,255)");
}

/* A server whose change number N is in shard changes[N], and a worker whose watch lags. */
#define SHARDS 6
#define STEPS 600

struct model {
    struct coverage coverage;
    int changes[STEPS + 2];
    int64_t newest, list_version, watch_cursor;
    struct shard_set selector;
    int64_t seen[SHARDS]; /* through a list or an event */
    int delivered;
};

static void assert_nothing_missed(const struct model *m, int shard, int64_t up_to)
{
    for (int64_t version = m->seen[shard] + 1; version <= up_to; version++)
        assert_int_not_equal(m->changes[version], shard);
}

static void deliver_next(struct model *m)
{
    if (shards_empty(m->selector) || m->watch_cursor == m->newest)
        return;
    int64_t version = ++m->watch_cursor;
    int shard = m->changes[version];
    if (!shards_have(&m->selector, shard))
        return;
    if (coverage_is_news(&m->coverage, KIND_POD, shard, version)) {
        assert_true(version > m->seen[shard]);
        assert_nothing_missed(m, shard, version - 1);
        m->seen[shard] = version;
        m->delivered++;
    }
    coverage_advance(&m->coverage, KIND_POD, version);
}

static void step(struct model *m, uint64_t *seed)
{
    struct kind_coverage *pods = &m->coverage.kinds[KIND_POD];
    struct shard_set one = shards_from(roll(seed, SHARDS), 1);
    int move = roll(seed, 100);
    if (move < 30) {
        m->changes[++m->newest] = roll(seed, SHARDS);
    } else if (move < 70) {
        deliver_next(m);
    } else if (move < 76) {
        coverage_gain(&m->coverage, shards_without(one, m->coverage.held));
    } else if (move < 79) {
        coverage_lose(&m->coverage, one);
    } else if (move < 80) {
        coverage_expire(&m->coverage, KIND_POD);
        m->selector = (struct shard_set){ 0 };
    } else if (move < 92 && shards_empty(pods->listing)) {
        coverage_begin_list(&m->coverage, KIND_POD, m->coverage.held);
        m->list_version = m->newest;
    } else if (move < 92) {
        each_shard(shard, &pods->listing)
            m->seen[shard] = m->list_version;
        coverage_end_list(&m->coverage, KIND_POD, m->list_version);
    } else if (pods->selector_changed) {
        m->watch_cursor = coverage_begin_watch(&m->coverage, KIND_POD);
        m->selector = pods->watched;
    }
}

static void every_change_reaches_its_shard_exactly_once(void **state)
{
    int delivered = 0;
    for (uint64_t run = 0; run < 300; run++) {
        struct model m = { .newest = 1, .changes = { SHARDS, SHARDS } };
        uint64_t seed = run;
        for (int i = 0; i < STEPS; i++) {
            step(&m, &seed);
            each_shard(shard, &m.coverage.kinds[KIND_POD].listed) {
                int64_t position = coverage_position(&m.coverage, KIND_POD, shard);
                assert_true(position >= m.seen[shard]);
                assert_nothing_missed(&m, shard, position);
            }
        }
        delivered += m.delivered;
    }
    assert_true(delivered > 5000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wider_watch_starts_where_the_old_one_stood),
        cmocka_unit_test(expiry_forgets_the_versions_of_one_kind),
        cmocka_unit_test(only_big_gains_are_split),
        cmocka_unit_test(the_selector_names_shards_in_decimal),
        cmocka_unit_test(every_change_reaches_its_shard_exactly_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
