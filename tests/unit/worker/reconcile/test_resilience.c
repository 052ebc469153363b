/* What must go on, or end, when a spec is bad, a node dead or a cluster deleted. */
#include "drover/encoding.h"
#include "tests/unit/unit.h"
#include "tests/unit/world/world.h"

static void a_bad_edit_does_not_end_the_healing(void **state)
{
    json_auto_t *edits = json_make(
        "[{backup: {schedule: '61 * * * *', s3: {bucket: b, secretName: s}}},"
        " {version: 9.9.9}, {components: {member: {replicas: 1, flags: {data-dir: /tmp}}}}]");
    each_element(edit, edits) {
        struct world *w = world_new(&etcd_model, 1);
        world_settle(w);
        json_auto_t *set =
            json_deep_copy(json_at(stored(w, KIND_STATEFULSET, "db-member"), "spec"));
        world_edit(w, json_share(edit));
        world_restart_worker(w);
        store_delete(w, KIND_SERVICE, stored(w, KIND_SERVICE, "db"));
        store_delete(w, KIND_STATEFULSET, stored(w, KIND_STATEFULSET, "db-member"));
        world_run(w, 2 * MINUTES);
        assert_string_equal(string_at(world_condition(w, "Stalled"), "reason"), "InvalidSpec");
        assert_string_equal(string_at(world_condition(w, "Available"), "reason"), "Healthy");
        assert_non_null(stored(w, KIND_SERVICE, "db"));
        assert_true(json_equal(set, json_at(stored(w, KIND_STATEFULSET, "db-member"), "spec")));
        world_free(w);
    }
}

static void a_bad_edit_does_not_let_certificates_expire(void **state)
{
    struct world *w = world_new(&cockroachdb_model, 1);
    world_settle(w);
    world_edit(w, json_make("{backup: {schedule: '61 * * * *', s3: {bucket: b, secretName: s}}}"));
    w->now.unix_time += 250 * DAYS;
    world_run(w, 1 * MINUTES);
    assert_false(json_has_string(w->writes, "DELETE Pod db-node-0"));
    w->now.unix_time += 60 * DAYS;
    world_restart_worker(w);
    world_run(w, 3 * MINUTES);
    assert_true(json_has_string(w->writes, "DELETE Pod db-node-0"));
    assert_true(json_has_string(w->writes, "DELETE Pod db-node-2"));
    world_free(w);
}

static void a_template_that_cannot_be_built_does_not_keep_a_service_away(void **state)
{
    struct world *w = world_new(&etcd_model, 1);
    world_settle(w);
    world_edit(
        w, json_make("{components: {member: {podTemplate: {spec: {containers: [{name: x}]}}}}}"));
    store_delete(w, KIND_SERVICE, stored(w, KIND_SERVICE, "db"));
    world_run(w, 1 * MINUTES);
    assert_string_equal(string_at(world_condition(w, "Stalled"), "reason"), "InvalidSpec");
    assert_non_null(stored(w, KIND_SERVICE, "db"));
    world_free(w);
}

static const json_t *begin_restart(struct world *w)
{
    auto_free char *name = format("request-%ld", w->version);
    world_request(w, "Restart", NULL);
    for (int i = 0; !json_at(world_status(w), "operation", "restart"); i++) {
        assert_in_range(i, 0, 100);
        world_run(w, 200);
    }
    return stored(w, KIND_OPERATION, name);
}

static void an_operation_fails_with_its_cluster(void **state)
{
    struct world *w = world_new(&etcd_model, 1);
    world_settle(w);
    const json_t *operation = begin_restart(w);
    store_remove(w, KIND_RESOURCE, stored(w, KIND_RESOURCE, "db"));
    world_run(w, 10 * SECONDS);
    assert_string_equal(string_at(operation, "status", "phase"), "Failed");
    assert_string_equal(string_at(operation, "status", "reason"), "ClusterDeleted");
    world_free(w);
}

static void a_namesake_does_not_take_it_up(void **state)
{
    struct world *w = world_new(&etcd_model, 1);
    world_settle(w);
    const json_t *operation = begin_restart(w);
    world_recreate_resource(w);
    world_restart_worker(w);
    world_settle(w);
    assert_string_equal(string_at(operation, "status", "reason"), "ClusterDeleted");
    world_free(w);
}

static void deletion_takes_pods_whose_statefulset_is_being_made_anew(void **state)
{
    struct world *w = world_new(&etcd_model, 1);
    world_edit(w, json_make("{deletionPolicy: Delete}"));
    world_settle(w);
    each_field(name, pod, w->stored[KIND_POD]) {
        json_put(pod, NULL, "metadata", "ownerReferences");
        store_touch(w, KIND_POD, pod);
    }
    store_remove(w, KIND_STATEFULSET, stored(w, KIND_STATEFULSET, "db-member"));
    json_t *resource = stored(w, KIND_RESOURCE, "db");
    auto_free char *now = format_time(w->now.unix_time);
    json_put(resource, json_string(now), "metadata", "deletionTimestamp");
    store_touch(w, KIND_RESOURCE, resource);
    world_run(w, 1 * MINUTES);
    assert_int_equal(json_object_size(w->stored[KIND_POD]), 0);
    assert_int_equal(json_object_size(w->stored[KIND_CLAIM]), 0);
    world_free(w);
}

static void routine_work_gives_no_warning(void **state)
{
    for (const struct model *const *model = models; *model; model++) {
        struct world *w = world_new(*model, 1);
        w->environment.settle_percent = 50;
        world_settle(w);
        world_request(w, "Restart", NULL);
        world_settle(w);
        world_edit(w, json_make("{hibernate: true}"));
        world_settle(w);
        world_edit(w, json_make("{hibernate: false}"));
        world_settle(w);
        assert_json(w->warnings, "[]");
        world_edit(w, json_make("{image: missing}"));
        world_run(w, 2 * MINUTES);
        assert_true(json_array_size(w->warnings) > 0);
        world_free(w);
    }
}

/* The controllers do not run meanwhile, since they would confirm its end. */
static void a_gateway_on_a_dead_node_is_let_go(void **state)
{
    struct world *w = world_new(&seaweedfs_model, 1);
    world_settle(w);
    json_t *pod = stored(w, KIND_POD, "db-s3-0");
    auto_free char *now = format_time(w->now.unix_time);
    json_object_update_new(
        json_at(pod, "metadata"),
        json_make("{deletionTimestamp: %s, deletionGracePeriodSeconds: 30}", now));
    store_touch(w, KIND_POD, pod);
    world_run_worker(w, 50 * SECONDS);
    assert_false(json_has_string(w->writes, "DELETE Pod db-s3-0"));
    world_run_worker(w, 20 * SECONDS);
    assert_true(json_has_string(w->writes, "DELETE Pod db-s3-0"));
    world_settle(w);
    world_free(w);
}

static void a_successor_does_nothing_on_a_stale_resource(void **state)
{
    struct world *w = world_new(&etcd_model, 1);
    world_settle(w);
    size_t known = json_array_size(w->history);
    world_edit(w, json_make("{components: {member: {replicas: 1}}}"));
    world_settle(w);
    world_request(w, "RotateCA", NULL);
    world_settle(w);
    json_array_clear(w->writes);
    for (size_t changes = json_array_size(w->history) - known; changes; changes--) {
        world_rewind_worker(w, changes);
        world_run(w, 2 * SECONDS);
        each_element(write, w->writes)
            assert_string_equal(json_string_value(write), "PUT DroverCluster db"); /* its status */
    }
    world_free(w);
}

static void an_operation_that_the_feed_has_yet_to_bring_runs_once(void **state)
{
    struct world *w = world_new(&etcd_model, 1);
    world_settle(w);
    size_t known = json_array_size(w->history);
    world_request(w, "RotateCA", NULL);
    world_run(w, 2 * SECONDS);
    world_rewind_worker(w, json_array_size(w->history) - known);
    w->outages[KIND_OPERATION].until += 2 * MINUTES;
    json_array_clear(w->writes);
    world_settle(w);
    int restarts = 0;
    each_element(write, w->writes)
        restarts += starts_with(json_string_value(write), "DELETE Pod ");
    assert_in_range(restarts, 1, 6); /* a rotation rolls twice */
    world_free(w);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bad_edit_does_not_end_the_healing),
        cmocka_unit_test(a_bad_edit_does_not_let_certificates_expire),
        cmocka_unit_test(a_template_that_cannot_be_built_does_not_keep_a_service_away),
        cmocka_unit_test(an_operation_fails_with_its_cluster),
        cmocka_unit_test(a_namesake_does_not_take_it_up),
        cmocka_unit_test(deletion_takes_pods_whose_statefulset_is_being_made_anew),
        cmocka_unit_test(a_successor_does_nothing_on_a_stale_resource),
        cmocka_unit_test(an_operation_that_the_feed_has_yet_to_bring_runs_once),
        cmocka_unit_test(routine_work_gives_no_warning),
        cmocka_unit_test(a_gateway_on_a_dead_node_is_let_go),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
