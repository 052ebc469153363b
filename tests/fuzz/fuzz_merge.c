/* A strategic merge leaves its inputs alone, shares nothing with them, and keeps no directive. */
#include "drover/patch.h"
#include "tests/fuzz/fuzz.h"

static json_t *original_of(enum patch_target target)
{
    if (target == PATCH_CLAIM_TEMPLATE)
        return json_make("{metadata: {name: data, finalizers: [a, b]}, spec: {accessModes:"
                         " [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}}");
    return json_make(
        "{metadata: {labels: {a: b}, finalizers: [a, b]}, spec: {"
        " containers: [{name: etcd, args: [a], env: [{name: A, value: a}, {name: B, value: b}],"
        "               ports: [{containerPort: 2379}], volumeMounts: [{mountPath: /data}]},"
        "              {name: b, resources: {limits: {memory: 1Gi}}}],"
        " volumes: [{name: data, emptyDir: {}}], tolerations: [{key: a}]}}");
}

static void check_result(const json_t *value)
{
    bool is_container = json_is_object(value) || json_is_array(value);
    assert(!is_container || value->refcount == 1);
    each_field(key, field, value) {
        assert(!equal(key, "$patch") && !equal(key, "$retainKeys") && !json_is_null(field));
        assert(!starts_with(key, "$setElementOrder/") &&
               !starts_with(key, "$deleteFromPrimitiveList/"));
        check_result(field);
    }
    each_element(element, value)
        check_result(element);
}

static void merge(enum patch_target target, const json_t *patch)
{
    json_auto_t *original = original_of(target);
    uint64_t original_digest = json_digest(original), patch_digest = json_digest(patch);
    struct error error = { 0 };
    json_auto_t *merged = strategic_merge(target, original, patch, &error);
    assert(json_digest(original) == original_digest && json_digest(patch) == patch_digest);
    assert(merged || *error.text);
    if (!merged)
        return;
    check_result(merged);

    json_auto_t *nothing = json_object();
    json_auto_t *same = strategic_merge(target, merged, nothing, &error);
    assert(json_equal(same, merged));
    json_decref(
        strategic_merge(target, merged, patch, &error)); /* now over a stranger's original */
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* A patch, and after a line break what to spoil in it. */
    struct span script = INPUT(data, size), text = take_until(&script, "\n");
    auto_buffer spoilt = damage(text, script, false);
    json_auto_t *patch = parse_strictly(buffer_span(&spoilt));
    if (patch) {
        merge(PATCH_POD_TEMPLATE, patch);
        merge(PATCH_CLAIM_TEMPLATE, patch);
    }
    return 0;
}
