/* Specs past a limit stall at once, and below the limits the work grows with the spec. */
#include "drover/limits.h"
#include "tests/unit/unit.h"
#include "tests/unit/world/world.h"

static json_t *nested(int depth, int zeros)
{
    json_t *value = json_array();
    while (zeros--)
        json_array_append_new(value, json_integer(0));
    while (--depth)
        value = json_make("[%p]", value);
    return value;
}

static json_t *with_config(json_t *value)
{
    return json_make("{components: {master: {settings: {config: {x: %p}}}}}", value);
}

static void assert_stalled(const struct world *w, const char *reason, const char *message)
{
    assert_string_equal(string_at(world_status(w), "phase"), "Stalled");
    assert_string_equal(string_at(world_condition(w, "Stalled"), "reason"), reason);
    assert_contains(string_at(world_condition(w, "Stalled"), "message"), message);
}

static void deep_or_wide_settings_stall_with_their_field(void **state)
{
    static const struct {
        int depth, zeros;
        const char *cause;
    } cases[] = { { 2000, 70000, "24 levels" },
                  { 1, 140000, "256 KiB" },
                  { 1, 30000, "20000 values" } };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct world *w = world_new(&ytsaurus_model, 1);
        world_edit(w, with_config(nested(cases[i].depth, cases[i].zeros)));
        world_restart_worker(w);
        world_run(w, 5 * SECONDS);
        assert_stalled(w, "InvalidSpec", "spec.components.master.settings.config.x: ");
        assert_stalled(w, "InvalidSpec", cases[i].cause);
        assert_int_equal(json_object_size(w->stored[KIND_SECRET]), 0);
        world_free(w);
    }
}

static void a_cluster_that_is_edited_past_a_limit_still_heals(void **state)
{
    struct world *w = world_new(&etcd_model, 1);
    auto_free char *some = format("%*s", 2000, ""), *much = format("%*s", 300000, "");
    world_edit(w, json_make("{service: {annotations: {x: %s}}}", some));
    world_settle(w);
    world_edit(w, json_make("{service: {annotations: {x: %s}}}", much));
    size_t services = json_object_size(w->stored[KIND_SERVICE]);
    store_remove(w, KIND_SERVICE,
                 json_object_iter_value(json_object_iter(w->stored[KIND_SERVICE])));
    world_run(w, 10 * SECONDS);
    assert_stalled(w, "InvalidSpec", "spec.service.annotations.x: ");
    assert_int_equal(json_object_size(w->stored[KIND_SERVICE]), services);
    world_edit(w, json_make("{service: null}"));
    world_settle(w);
    world_free(w);
}

static void a_quarantined_cluster_gets_one_write_and_an_edit_releases_it(void **state)
{
    struct world *w = world_new(&etcd_model, 1);
    world_settle(w);
    auto_free char *text =
        json_text(json_object_iter_value(json_object_iter(w->stored[KIND_RESOURCE])));
    auto_free char *stub = resource_quarantine(span_of(text));
    json_array_clear(w->writes);
    assert_true(state_put_resource(w->state, span_of(stub)));
    size_t services = json_object_size(w->stored[KIND_SERVICE]);
    store_remove(w, KIND_SERVICE,
                 json_object_iter_value(json_object_iter(w->stored[KIND_SERVICE])));
    world_run(w, MINUTES);
    world_restart_worker(w);
    world_run(w, 10 * MINUTES);
    assert_stalled(w, "Quarantined", "until its spec is edited");
    assert_string_equal(string_at(world_condition(w, "Available"), "status"), "Unknown");
    assert_non_null(json_at(world_status(w), "acceptedSpec"));
    assert_int_equal(json_array_size(w->writes), 1);

    world_edit(w, json_make("{paused: false}"));
    world_settle(w);
    assert_int_equal(json_object_size(w->stored[KIND_SERVICE]), services);
    world_free(w);
}

static size_t allocated;

static void *count_allocation(size_t size)
{
    allocated += size;
    return xmalloc(size);
}

/* Returns the bytes that jansson has allocated meanwhile. */
static size_t render(json_t *spec, struct error *error)
{
    json_auto_t *resource = json_make("{metadata: {namespace: shop, name: db}, spec: %p}", spec);
    *error = (struct error){ 0 };
    allocated = 0;
    json_decref(pipeline_preview(resource, &default_environment, error));
    return allocated;
}

static json_t *ytsaurus(json_t *spec)
{
    json_object_update_new(spec, json_make("{engine: ytsaurus, version: 25.2.2}"));
    return spec;
}

static json_t *wide_settings(int size)
{
    return ytsaurus(with_config(nested(10, 16 * size)));
}

static json_t *long_lists(int size)
{
    json_t *env = json_array(), *containers = json_array();
    for (int i = 0; i < size; i++) {
        json_array_append_new(env, json_make("{name: V%d, value: x}", i));
        json_array_append_new(containers, json_make("{name: c%d, image: x}", i));
    }
    json_array_append_new(containers, json_make("{name: etcd, env: %p}", env));
    return json_make("{engine: etcd, version: 3.6.5,"
                     " components: {member: {podTemplate: {spec: {containers: %p}}}}}",
                     containers);
}

static json_t *many_pods(int size)
{
    return json_make(
        "{engine: foundationdb, version: 7.3.63, components: {storage: {replicas: %d}}}", size / 4);
}

static json_t *many_pools(int size)
{
    json_t *spec = ytsaurus(json_object());
    for (int i = 0; i < size / 64; i++) {
        auto_free char *name = format("pool-%d", i);
        json_put(spec, json_make("{role: data-node, replicas: 50}"), "components", name);
    }
    return spec;
}

static void four_times_the_spec_costs_about_four_times_as_much(void **state)
{
    json_t *(*const shapes[])(int) = { wide_settings, long_lists, many_pods, many_pools };
    for (size_t i = 0; i < ARRAY_LEN(shapes); i++) {
        struct error error;
        size_t small = render(shapes[i](200), &error), large = render(shapes[i](800), &error);
        assert_string_equal(error.text, "");
        assert_in_range(large, small, 5 * small);
    }
}

static void what_renders_too_much_is_refused_with_its_field(void **state)
{
    struct error error;
    render(ytsaurus(with_config(nested(19, 19000))), &error);
    assert_string_equal(error.text, "");
    auto_free char *escapes = format("%*s", 250000, "");
    memset(escapes, 0x7f, strlen(escapes));
    render(ytsaurus(with_config(json_make("[%s, %p]", escapes, nested(18, 2500)))), &error);
    assert_contains(error.text, "spec.components.master: takes ConfigMap ");

    json_t *spec = many_pods(4000);
    json_put(spec, json_stringn(escapes, 100000), "podAnnotations", "x");
    render(spec, &error);
    assert_contains(error.text, "spec.components.storage: takes Pod db-storage-");

    spec = many_pods(4000);
    json_put(spec, json_integer(MOST_PODS), "components", "log", "replicas");
    render(spec, &error);
    assert_contains(error.text, "spec.components: replicas add up");
}

static void a_secret_that_is_named_many_times_is_not_copied_as_often(void **state)
{
    struct world *w = world_new(&etcd_model, 1);
    auto_free char *much = format("%0*d", 900000, 0);
    store_create(w, KIND_SECRET, json_make("{metadata: {name: big}, data: {k: %s}}", much));
    json_t *sources = json_array();
    for (int i = 0; i < 900; i++)
        json_array_append_new(sources, json_make("{secretRef: {name: big}}"));
    world_edit(w, json_make("{components: {member: {podTemplate: {spec:"
                            " {containers: [{name: etcd, envFrom: %p}]}}}}}",
                            sources));
    allocated = 0;
    world_run(w, 2 * SECONDS);
    assert_stalled(w, "InvalidSpec", "spec.components.member.podTemplate: its Secrets");
    assert_in_range(allocated, 1, 200 << 20);
    world_free(w);
}

int main(void)
{
    json_set_alloc_funcs(count_allocation, free);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(deep_or_wide_settings_stall_with_their_field),
        cmocka_unit_test(a_cluster_that_is_edited_past_a_limit_still_heals),
        cmocka_unit_test(a_quarantined_cluster_gets_one_write_and_an_edit_releases_it),
        cmocka_unit_test(four_times_the_spec_costs_about_four_times_as_much),
        cmocka_unit_test(what_renders_too_much_is_refused_with_its_field),
        cmocka_unit_test(a_secret_that_is_named_many_times_is_not_copied_as_often),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
