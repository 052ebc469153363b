/* What must hold alike for every engine. */
#include "tests/unit/unit.h"
#include "tests/unit/world/world.h"

static int pods_deleted(const struct world *w)
{
    int count = 0;
    each_element(write, w->writes)
        count += starts_with(json_string_value(write), "DELETE Pod ");
    return count;
}

static void refuses_what_is_unsafe(void **state)
{
    for (const struct model *const *model = models; *model; model++) {
        struct world *w = world_new(*model, 1);
        world_settle(w);
        json_array_clear(w->writes);
        world_request(w, "RecoverQuorum", NULL);
        world_settle(w);
        each_field(name, operation, w->stored[KIND_OPERATION])
            assert_string_equal(string_at(operation, "status", "phase"), "Failed");

        world_edit(w,
                   json_make("{podAnnotations: {a: b}, components: {%s: {storage: {size: 1Gi}}}}",
                             (*model)->scalable->component));
        world_run(w, 1 * MINUTES);
        assert_string_equal(string_at(world_condition(w, "Stalled"), "reason"), "ShrinkRefused");
        assert_int_equal(pods_deleted(w), 0);
        world_free(w);
    }
}

static void restarts_when_a_referenced_secret_changes(void **state)
{
    for (const struct model *const *model = models; *model; model++) {
        struct world *w = world_new(*model, 1);
        const char *component = (*model)->scalable->component;
        json_t *secret =
            store_create(w, KIND_SECRET, json_make("{metadata: {name: extra}, data: {a: YQ==}}"));
        json_array_clear(w->lagging[KIND_SECRET]); /* it has no label for a watch to select */
        world_edit(w, json_make("{components: {%s: {podTemplate: {spec:"
                                " {volumes: [{name: extra, secret: {secretName: extra}}]}}}}}",
                                component));
        world_settle(w);
        json_array_clear(w->writes);

        json_put(secret, json_string("Yg=="), "data", "a");
        assert_true(state_reference_changed(w->state, KIND_SECRET, "extra"));
        w->wake_at = w->now.boot;
        world_settle(w);
        assert_int_equal(pods_deleted(w),
                         integer_at(world_status(w), "components", component, "replicas"));
        world_free(w);
    }
}

static void lose_workloads(struct world *w)
{
    for (int kind = KIND_STATEFULSET; kind <= KIND_POD; kind += KIND_POD - KIND_STATEFULSET) {
        json_auto_t *all = json_copy(w->stored[kind]);
        each_field(name, object, all)
            if (equal(string_at(object, "metadata", "labels", LABEL_COMPONENT),
                      w->model->scalable->component))
                store_remove(w, kind, object);
    }
}

static void lost_workloads_return_while_their_template_is_refused(void **state)
{
    for (const struct model *const *model = models; *model; model++) {
        struct world *w = world_new(*model, 1);
        world_settle(w);
        size_t pods = json_object_size(w->stored[KIND_POD]);
        world_edit(
            w, json_make(
                   "{components: {%s: {podTemplate: {spec: {containers: [{name: imageless}]}}}}}",
                   (*model)->scalable->component));
        world_run(w, 10 * SECONDS);
        lose_workloads(w);
        world_run(w, 2 * MINUTES);
        assert_int_equal(json_object_size(w->stored[KIND_POD]), pods);
        assert_string_equal(string_at(world_condition(w, "Available"), "status"), "True");
        assert_contains(string_at(world_condition(w, "Stalled"), "message"), "podTemplate");
        world_free(w);
    }
}

static void is_not_available_before_clients_have_their_secret(void **state)
{
    for (const struct model *const *model = models; *model; model++) {
        struct world *w = world_new(*model, 1);
        store_create(w, KIND_SECRET, json_make("{metadata: {name: db-client}, data: {}}"));
        json_array_clear(w->lagging[KIND_SECRET]); /* a stranger's, so ours cannot be made */
        world_run(w, 3 * MINUTES);
        assert_string_equal(string_at(world_condition(w, "Stalled"), "reason"), "NameConflict");
        assert_string_not_equal(string_at(world_condition(w, "Available"), "status"), "True");
        world_free(w);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refuses_what_is_unsafe),
        cmocka_unit_test(lost_workloads_return_while_their_template_is_refused),
        cmocka_unit_test(is_not_available_before_clients_have_their_secret),
        cmocka_unit_test(restarts_when_a_referenced_secret_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
