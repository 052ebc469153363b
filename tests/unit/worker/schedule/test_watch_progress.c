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

static void list_all_kinds(struct watch_progress *progress, struct shard_set batch, int64_t version)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        progress_begin_list(progress, kind, batch);
        progress_end_list(progress, kind, version);
    }
}

static void a_wider_watch_starts_where_the_old_one_stood(void **state)
{
    struct watch_progress progress = { 0 };
    progress_gain(&progress, shards_from(1, 1));
    list_all_kinds(&progress, shards_from(1, 1), 100);
    assert_int_equal(progress_begin_watch(&progress, KIND_POD), 100);
    progress_advance(&progress, KIND_POD, 150);

    progress_gain(&progress, shards_from(2, 1));
    assert_true(shards_equal(progress_complete(&progress), shards_from(1, 1)));
    assert_true(shards_equal(progress_begin_list(&progress, KIND_POD, shards_from(1, 2)),
                             shards_from(2, 1)));
    progress_end_list(&progress, KIND_POD, 200);
    assert_true(progress.kinds[KIND_POD].selector_changed);
    assert_int_equal(progress_begin_watch(&progress, KIND_POD), 150);

    assert_true(progress_is_news(&progress, KIND_POD, 1, 170));
    assert_false(progress_is_news(&progress, KIND_POD, 2, 170));
    progress_advance(&progress, KIND_POD, 170);
    assert_int_equal(progress_position(&progress, KIND_POD, 1), 170);
    assert_int_equal(progress_position(&progress, KIND_POD, 2), 200);
}

static void expiry_forgets_the_versions_of_one_kind(void **state)
{
    struct watch_progress progress = { 0 };
    int clusters[SHARD_COUNT] = { 0 };
    progress_gain(&progress, shards_from(0, 3));
    list_all_kinds(&progress, progress.held, 900);
    progress_begin_watch(&progress, KIND_POD);

    progress_expire(&progress, KIND_POD);
    assert_true(shards_empty(progress_complete(&progress)));
    assert_int_equal(progress_position(&progress, KIND_POD, 1), 0);
    assert_true(shards_equal(progress_next_batch(&progress, clusters), progress.held));

    list_all_kinds(&progress, progress.held, 40); /* restored from a backup */
    assert_int_equal(progress_begin_watch(&progress, KIND_POD), 40);
    assert_true(progress_is_news(&progress, KIND_POD, 1, 41));
    assert_int_equal(progress_position(&progress, KIND_JOB, 1), 900);
}

static int count_batches(int clusters_in_each_shard)
{
    struct watch_progress progress = { 0 };
    int clusters[SHARD_COUNT], batches = 0;
    for (int shard = 0; shard < SHARD_COUNT; shard++)
        clusters[shard] = clusters_in_each_shard;
    progress_gain(&progress, shards_from(0, SHARD_COUNT));
    for (struct shard_set batch; !shards_empty(batch = progress_next_batch(&progress, clusters));) {
        list_all_kinds(&progress, batch, 1);
        batches++;
    }
    assert_true(shards_equal(progress_complete(&progress), progress.held));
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
    struct watch_progress progress;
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
    if (progress_is_news(&m->progress, KIND_POD, shard, version)) {
        assert_true(version > m->seen[shard]);
        assert_nothing_missed(m, shard, version - 1);
        m->seen[shard] = version;
        m->delivered++;
    }
    progress_advance(&m->progress, KIND_POD, version);
}

static void step(struct model *m, uint64_t *seed)
{
    struct kind_progress *pods = &m->progress.kinds[KIND_POD];
    struct shard_set one = shards_from(roll(seed, SHARDS), 1);
    int move = roll(seed, 100);
    if (move < 30) {
        m->changes[++m->newest] = roll(seed, SHARDS);
    } else if (move < 70) {
        deliver_next(m);
    } else if (move < 76) {
        progress_gain(&m->progress, shards_without(one, m->progress.held));
    } else if (move < 79) {
        progress_lose(&m->progress, one);
    } else if (move < 80) {
        progress_expire(&m->progress, KIND_POD);
        m->selector = (struct shard_set){ 0 };
    } else if (move < 92 && shards_empty(pods->listing)) {
        progress_begin_list(&m->progress, KIND_POD, m->progress.held);
        m->list_version = m->newest;
    } else if (move < 92) {
        each_shard(shard, &pods->listing)
            m->seen[shard] = m->list_version;
        progress_end_list(&m->progress, KIND_POD, m->list_version);
    } else if (pods->selector_changed) {
        m->watch_cursor = progress_begin_watch(&m->progress, KIND_POD);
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
            each_shard(shard, &m.progress.kinds[KIND_POD].listed) {
                int64_t position = progress_position(&m.progress, KIND_POD, shard);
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
