/* The NetworkPolicy and the PodMonitor, and clusters on an API server that lacks either kind. */
#include "tests/unit/unit.h"
#include "tests/unit/world/world.h"

static int new_etcd(void **state)
{
    *state = world_new(&etcd_model, 1);
    return 0;
}

static const json_t *rule(const struct world *w, size_t index)
{
    return json_array_get(json_at(stored(w, KIND_NETWORK_POLICY, "db"), "spec", "ingress"), index);
}

static void the_policy_comes_before_any_pod_and_goes_when_turned_off(void **state)
{
    struct world *w = *state;
    world_edit(w, json_make("{networkPolicy: {enabled: true}}"));
    world_settle(w);
    assert_string_equal(json_string_value(json_array_get(w->writes, 1)), "POST NetworkPolicy db");
    assert_json(rule(w, 1), "{from: [{podSelector: {}}], ports: [{protocol: TCP, port: 2379}]}");

    world_edit(w, json_make("{networkPolicy: {enabled: false}}"));
    world_settle(w);
    assert_null(stored(w, KIND_NETWORK_POLICY, "db"));
}

static void an_empty_list_of_peers_admits_nobody(void **state)
{
    struct world *w = *state;
    world_edit(w, json_make("{networkPolicy: {enabled: true, clients: [], scrapers: []}}"));
    world_settle(w);
    assert_int_equal(json_array_size(json_at(rule(w, 0), "from")), 2);
    assert_null(rule(w, 1));
}

static void no_pod_starts_without_the_policy_that_was_asked_for(void **state)
{
    struct world *w = *state;
    w->environment.missing_kinds |= 1U << KIND_NETWORK_POLICY;
    world_edit(w, json_make("{networkPolicy: {enabled: true}}"));
    world_run(w, 1 * MINUTES);
    assert_string_equal(string_at(world_condition(w, "Stalled"), "reason"), "Forbidden");
    assert_int_equal(json_object_size(w->stored[KIND_POD]), 0);
}

static void anothers_monitor_is_reported_but_holds_nothing_up(void **state)
{
    struct world *w = *state;
    w->environment.missing_kinds = 0;
    store_create(w, KIND_POD_MONITOR, json_make("{metadata: {name: db}, spec: {jobLabel: mine}}"));
    world_settle(w);
    assert_string_equal(string_at(world_condition(w, "Monitored"), "reason"), "NameConflict");
    assert_json(json_at(stored(w, KIND_POD_MONITOR, "db"), "spec"), "{jobLabel: mine}");

    store_delete(w, KIND_POD_MONITOR, stored(w, KIND_POD_MONITOR, "db"));
    world_run(w, 1 * MINUTES);
    assert_string_equal(string_at(world_condition(w, "Monitored"), "status"), "True");
}

static void a_protected_cluster_keeps_its_data_though_it_was_deleted(void **state)
{
    struct world *w = *state;
    world_edit(w, json_make("{deletionPolicy: Delete, deletionProtection: true}"));
    world_settle(w);
    json_t *resource = stored(w, KIND_RESOURCE, "db");
    json_put(resource, json_string("2030-01-01T00:00:00Z"), "metadata", "deletionTimestamp");
    store_touch(w, KIND_RESOURCE, resource);
    world_run(w, 1 * MINUTES);
    assert_string_equal(string_at(world_condition(w, "Stalled"), "reason"), "DeletionProtected");
    assert_int_equal(json_object_size(w->stored[KIND_CLAIM]), 3);
    assert_non_null(stored(w, KIND_SECRET, "db-identity"));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, new_etcd, end_world)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_policy_comes_before_any_pod_and_goes_when_turned_off),
        TEST(an_empty_list_of_peers_admits_nobody),
        TEST(no_pod_starts_without_the_policy_that_was_asked_for),
        TEST(anothers_monitor_is_reported_but_holds_nothing_up),
        TEST(a_protected_cluster_keeps_its_data_though_it_was_deleted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
