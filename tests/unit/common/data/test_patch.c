/* tests/e2e/test_merge.py compares random patches with kubectl; these cases state the rules. */
#include "tests/unit/unit.h"

#include "drover/patch.h"
#include "drover/yaml.h"

static json_t *spec_of(const char *fields)
{
    struct error error;
    auto_free char *yaml = format("spec: {%s}", fields);
    json_t *value = yaml_parse(span_of(yaml), "case", &error);
    if (!value)
        fail_msg("%s", error.text);
    return value;
}

static void assert_merge(const char *original_spec, const char *patch_spec, const char *wanted)
{
    json_auto_t *original = spec_of(original_spec);
    json_auto_t *patch = spec_of(patch_spec);
    struct error error;
    json_auto_t *merged = strategic_merge(PATCH_POD_TEMPLATE, original, patch, &error);
    assert_json(merged, "%p", spec_of(wanted));
    assert_json(original, "%p", spec_of(original_spec));
    assert_json(patch, "%p", spec_of(patch_spec));
}

static void assert_refused(const char *patch_spec, const char *message)
{
    json_auto_t *patch = spec_of(patch_spec);
    struct error error;
    assert_null(strategic_merge(PATCH_POD_TEMPLATE, NULL, patch, &error));
    assert_string_equal(error.text, message);
}

static void maps_merge_and_null_deletes(void **state)
{
    assert_merge("nodeSelector: {a: p, b: q}", "nodeSelector: {a: null, c: r}, os: {name: null}",
                 "nodeSelector: {b: q, c: r}, os: {}");
    assert_merge("nodeSelector: {a: p}, os: {name: q}",
                 "nodeSelector: {$patch: replace, b: q}, os: {$patch: delete}",
                 "nodeSelector: {b: q}, os: {}");
}

static void lists_merge_by_key_or_are_replaced(void **state)
{
    assert_merge(
        "containers: [{name: db, args: [a], env: [{name: A}, {name: B}]}]",
        "containers: [{name: db, args: [b], env: [{name: C}, {name: B, value: v}]}]",
        "containers: [{name: db, args: [b], env: [{name: C}, {name: A}, {name: B, value: v}]}]");
    assert_merge("volumes: [{name: a}, {name: b}]", "volumes: [{name: a, $patch: delete}]",
                 "volumes: [{name: b}]");
    assert_merge("volumes: [{name: a}]", "volumes: [{$patch: replace}, {name: c}]",
                 "volumes: [{name: c}]");
}

static void directives_order_and_retain(void **state)
{
    assert_merge(
        "volumes: [{name: a, emptyDir: {}}]",
        "$setElementOrder/volumes: [{name: a}, {name: b}], volumes: ["
        "{name: a, $retainKeys: [name, secret], secret: {}}, {name: b, $retainKeys: [name]}]",
        "volumes: [{name: a, secret: {}}, {name: b}]");
}

static void claims_merge_their_finalizers(void **state)
{
    json_auto_t *claim = json_make("{metadata: {finalizers: [a, b]}, spec: {accessModes: [x]}}");
    json_auto_t *patch =
        json_make("{metadata: {finalizers: [c], $deleteFromPrimitiveList/finalizers: [a]},"
                  " spec: {accessModes: [z]}}");
    struct error error;
    json_auto_t *merged = strategic_merge(PATCH_CLAIM_TEMPLATE, claim, patch, &error);
    assert_json(merged, "{metadata: {finalizers: [c, b]}, spec: {accessModes: [z]}}");
}

static void faults_start_with_their_path(void **state)
{
    assert_refused("containers: [{image: a}]", "spec.containers[0]: lacks the merge key name");
    assert_refused("containers: [{name: a, ports: [{name: b}]}]",
                   "spec.containers[0].ports[0]: lacks the merge key containerPort");
    assert_refused("containers: {name: a}", "spec.containers: must be a list");
    assert_refused("containers: [a]", "spec.containers[0]: must be a map");
    assert_refused("os: {$patch: merge}", "spec.os.$patch: must be replace or delete");
    assert_refused("$pacth: delete", "spec.$pacth: unknown directive");
    assert_refused("os: {$retainKeys: [], name: a}",
                   "spec.os.$retainKeys: lacks name, which the patch sets");
    assert_refused(
        "$setElementOrder/volumes: [{name: b}], volumes: [{name: a}]",
        "spec.$setElementOrder/volumes: must name every item of the patch's list, in its order");
    assert_refused(
        "containers: [{name: a, $deleteFromPrimitiveList/args: [b]}]",
        "spec.containers[0].$deleteFromPrimitiveList/args: args is not a merged list of scalars");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(maps_merge_and_null_deletes),
        cmocka_unit_test(lists_merge_by_key_or_are_replaced),
        cmocka_unit_test(directives_order_and_retain),
        cmocka_unit_test(claims_merge_their_finalizers),
        cmocka_unit_test(faults_start_with_their_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
