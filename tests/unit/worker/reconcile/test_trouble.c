/* Trouble that leaves a cluster running must still show in its status. */
#include "drover/vitals.h"
#include "tests/unit/unit.h"
#include "tests/unit/world/world.h"

static const char *reason_of(const struct world *w, const char *type)
{
    const char *reason = string_at(world_condition(w, type), "reason");
    return reason ? reason : "none";
}

static void a_cluster_that_exists_goes_on_with_a_mistake(void **state)
{
    for (const struct model *const *model = models; *model; model++) {
        struct world *w = world_new(*model, 1);
        const char *component = (*model)->scalable->component;
        world_settle(w);
        world_edit(w, json_make("{components: {%s: {podTemplate: {spec: {nodeSelecter: {a: b}}}}}}",
                                component));
        world_settle(w);
        assert_string_equal(reason_of(w, "SpecSound"), "SpecMistake");
        assert_contains(string_at(world_status(w), "waitingFor"), "SpecMistake");
        each_field(name, set, w->stored[KIND_STATEFULSET])
            assert_null(json_at(set, "spec", "template", "spec", "nodeSelecter"));
        world_free(w);
    }
}

static void a_certificate_that_nobody_renews_shows(void **state)
{
    struct world *w = world_new(&etcd_model, 1);
    world_edit(w, json_make("{tls: {lifetime: 1h}}"));
    world_settle(w);
    world_edit(w, json_make("{paused: true}"));
    world_run(w, 45 * MINUTES);
    assert_string_equal(reason_of(w, "CertificatesValid"), "none");
    world_run(w, 12 * MINUTES);
    assert_contains(string_at(world_status(w), "waitingFor"), "CertificateExpiring");

    world_edit(w, json_make("{paused: null}"));
    world_settle(w);
    world_run(w, 2 * MINUTES);
    assert_string_equal(reason_of(w, "CertificatesValid"), "Renewed");
    assert_null(json_at(world_status(w), "waitingFor"));
    world_free(w);
}

static bool never_starts(struct world *w, const json_t *pod)
{
    return !ends_with(name_of(pod), "-2") && etcd_model.start(w, pod);
}

static void the_time_of_a_fault_outlasts_its_worker(void **state)
{
    struct model model = etcd_model;
    struct world *w = world_new(&model, 1);
    world_settle(w);
    model.start = never_starts;
    each_field(name, pod, w->stored[KIND_POD])
        if (ends_with(name, "-2"))
            pod_exit(w, pod);
    world_run(w, 3 * MINUTES);
    assert_string_equal(reason_of(w, "Available"), "Degraded");
    millis since = state_vitals(w->state)->trouble_since_unix[TROUBLE_DEGRADED];
    assert_true(since > 0);
    world_restart_worker(w);
    world_run(w, 3 * MINUTES);
    assert_int_equal(state_vitals(w->state)->trouble_since_unix[TROUBLE_DEGRADED], since);
    world_free(w);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cluster_that_exists_goes_on_with_a_mistake),
        cmocka_unit_test(a_certificate_that_nobody_renews_shows),
        cmocka_unit_test(the_time_of_a_fault_outlasts_its_worker),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
