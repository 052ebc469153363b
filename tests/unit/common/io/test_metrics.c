#include "tests/unit/unit.h"

#include "drover/metrics.h"

/* Families are printed in the order of their first use. */
static void assert_scrape(const char *expected)
{
    auto_buffer text = { 0 };
    metrics_write(&text);
    assert_true(text.length >= strlen(expected));
    assert_string_equal(text.data + text.length - strlen(expected), expected);
}

static void series_are_kept_apart_and_escaped(void **state)
{
    static struct metric calls = { "calls", "Help.", METRIC_COUNTER, .labels = { "a", "b" } };
    metric_add(&calls, 1, "x", "yz");
    metric_add(&calls, 1, "xy", "z");
    metric_add(&calls, 12345678901, "x", "yz");
    metric_add(&calls, 0.5, "\"\\\n", NULL);
    assert_scrape("# HELP calls Help.\n# TYPE calls counter\n"
                  "calls{a=\"x\",b=\"yz\"} 12345678902\n"
                  "calls{a=\"xy\",b=\"z\"} 1\n"
                  "calls{a=\"\\\"\\\\ \",b=\"\"} 0.5\n");
}

static void histograms_are_cumulative(void **state)
{
    static struct metric time = { "t", "Help.", METRIC_HISTOGRAM, { "a" }, { 0.1, 1 } };
    metric_observe(&time, 0.1, "x");
    metric_observe(&time, 0.5, "x");
    metric_observe(&time, 7, "x");
    assert_scrape("# HELP t Help.\n# TYPE t histogram\n"
                  "t_bucket{a=\"x\",le=\"0.1\"} 1\nt_bucket{a=\"x\",le=\"1\"} 2\n"
                  "t_bucket{a=\"x\",le=\"+Inf\"} 3\nt_sum{a=\"x\"} 7.6\nt_count{a=\"x\"} 3\n");
}

static void add_one(void *gauge)
{
    metric_add(gauge, 1);
}

static void collectors_run_before_a_scrape(void **state)
{
    static struct metric kept = { "kept", "Help.", METRIC_GAUGE };
    metric_set(&kept, 5);
    metric_clear(&kept);
    metrics_add_collector(add_one, &kept);
    assert_scrape("# HELP kept Help.\n# TYPE kept gauge\nkept 1\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(series_are_kept_apart_and_escaped),
        cmocka_unit_test(histograms_are_cumulative),
        cmocka_unit_test(collectors_run_before_a_scrape),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
