#include "tests/unit/unit.h"
#include "worker/engines/cockroachdb/cockroachdb.h"

#define assert_table(csv, ...)                                                                     \
    do {                                                                                           \
        json_auto_t *table = cockroach_parse_table(csv);                                           \
        assert_json(table, __VA_ARGS__);                                                           \
    } while (0)

static void columns_are_found_by_header(void **state)
{
    assert_table("id,locality,attrs,membership\r\n4,\"region=a,zone=b\",[],active\r\n",
                 "[{id: '4', locality: 'region=a,zone=b', attrs: '[]', membership: active}]");
    assert_table("a,b\n\"say \"\"no\"\"\nnow\",\n", "[{a: %s, b: %s}]", "say \"no\" now", "");
}

static void a_trailing_note_is_no_row(void **state)
{
    assert_table("id,replicas\n4,0\n\nNo more data reported on target nodes.\n",
                 "[{id: '4', replicas: '0'}]");
}

static void damaged_tables_are_read_safely(void **state)
{
    assert_table("", "[]");
    assert_table("id,replicas\n4", "[]");
    assert_table("id\n\"\xff", "[{id: %s}]", "?");
}

static void metrics_are_summed_over_stores(void **state)
{
    double sum;
    assert_true(cockroach_sum_metric("# HELP ranges_unavailable 7\n"
                                     "ranges_unavailable_total 5\n"
                                     "ranges_unavailable{store=\"1\",note=\"a\\\"} 9\"} 1e+01\n"
                                     "ranges_unavailable 2.0 1700000000",
                                     "ranges_unavailable", &sum));
    assert_float_equal(sum, 12, 0);
}

static void a_missing_or_unreadable_metric_is_not_zero(void **state)
{
    static const char *const texts[] = { "", "ranges 0\n", "m{store=\"1", "m NaN\n", "m{}\n0" };
    double sum;
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        assert_false(cockroach_sum_metric(texts[i], "m", &sum));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_are_found_by_header),
        cmocka_unit_test(a_trailing_note_is_no_row),
        cmocka_unit_test(damaged_tables_are_read_safely),
        cmocka_unit_test(metrics_are_summed_over_stores),
        cmocka_unit_test(a_missing_or_unreadable_metric_is_not_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
