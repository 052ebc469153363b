/* How results are judged, and contenders compared. */
#include "tests/unit/unit.h"

#include "bench/report.h"
#include "bench/specimen.h"

static void add_runs(json_t *results, const char *measure, const char *contender, json_t *values,
                     json_t *more)
{
    each_element(value, values) {
        json_t *row = json_make("{study: compare, scenario: create, measure: %s, contender: %s,"
                                " value: %p, unit: s}",
                                measure, contender, json_share(value));
        json_object_update(row, more);
        json_array_append_new(results, row);
    }
    json_decref(values);
    json_decref(more);
}

static const json_t *line_of(const json_t *summary, const char *measure)
{
    return summary_line(summary, "compare", "create", measure);
}

static void medians_are_compared(void **state)
{
    json_auto_t *results = json_array();
    add_runs(results, "time", "drover", json_make("[500, 110, 100]"), NULL);
    add_runs(results, "time", "floor", json_make("[100, 100, 1]"), NULL);
    add_runs(results, "time", "baseline", json_make("[109, 300, 90]"), NULL);
    json_auto_t *summary = summarise(results);
    assert_json(json_at(line_of(summary, "time"), "drover"), "{value: 110, least: 100, most: 500}");
    assert_json(json_at(line_of(summary, "time, to the floor's"), "met"), "true");
    assert_json(json_at(line_of(summary, "time, to the baseline's"), "met"), "false");

    auto_free char *table = summary_table(summary);
    assert_contains(table, "<= 1.00      MISSED\n");
    json_auto_t *charts = summary_charts(summary);
    assert_int_equal(json_object_size(charts), 1);
    assert_contains(string_at(charts, "costs.svg"), "width='520.0'");
}

static void targets_have_a_direction_and_zero_means_never(void **state)
{
    json_auto_t *results = json_array();
    add_runs(results, "writes", "drover", json_make("[0, 1, 0]"), json_make("{target: 0}"));
    add_runs(results, "low", "drover", json_make("[1]"), json_make("{target: 2, atLeast: true}"));
    add_runs(results, "high", "drover", json_make("[3]"), json_make("{target: 2, atLeast: true}"));
    add_runs(results, "unsampled", "drover", json_make("[0]"),
             json_make("{target: 9, judged: max, samples: 0}"));
    json_auto_t *summary = summarise(results);
    assert_int_equal(json_array_size(summary), 4);
    each_element(line, summary)
        assert_int_equal(true_at(line, "met"), line == line_of(summary, "high"));
}

static json_t *specimen(const char *namespace, const char *unique, int port, const char *secret_key)
{
    return json_make(
        "{namespace: %s, status: {conditions: [{type: Ready, lastTransitionTime: %s}]},"
        " children: {Service a: {metadata: {uid: %s, namespace: %s},"
        "                        spec: {clusterIP: %s, ports: [{port: %d}]}},"
        "            Secret b: {data: {%s: %s}}}}",
        namespace, unique, unique, namespace, unique, port, secret_key, unique);
}

static void assert_differs(json_t *stolen, const char *expected)
{
    json_auto_t *theirs = stolen;
    json_auto_t *ours = specimen("first", "1", 80, "key");
    auto_free char *difference = specimen_difference(ours, theirs);
    assert_string_equal(difference ? difference : "", expected);
}

static void other_work_is_noticed(void **state)
{
    assert_differs(specimen("second", "2", 80, "key"), "");
    assert_differs(specimen("second", "2", 81, "key"),
                   "/children/Service a/spec/ports/0/port is 81, and with Drover 80");
    assert_differs(specimen("second", "None", 80, "key"),
                   "/children/Service a/spec/clusterIP is \"None\", and with Drover null");
    assert_differs(specimen("second", "2", 80, "other"),
                   "/children/Secret b/data/key is missing, and with Drover \"\"");
    json_auto_t *ours = specimen("first", "Zmlyc3Q6MQ==", 80, "uri");
    json_auto_t *theirs = specimen("second", "c2Vjb25kOjI=", 80, "uri");
    auto_free char *difference = specimen_difference(ours, theirs);
    assert_string_equal(
        difference,
        "/children/Secret b/data/uri is \"NAMESPACE:2\", and with Drover \"NAMESPACE:1\"");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(medians_are_compared),
        cmocka_unit_test(targets_have_a_direction_and_zero_means_never),
        cmocka_unit_test(other_work_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
