/* Any spec is rendered within the cap on memory or refused with a cause, and harms no pass. */
#include "drover/pipeline.h"
#include "drover/schema.h"
#include "drover/yaml.h"
#include "tests/fuzz/fuzz.h"

static json_t *all_kinds;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    all_kinds = schema_kinds();
    return 0;
}

static void check_preview(const json_t *resource)
{
    struct error error = { 0 };
    memory_peak();
    json_auto_t *objects = pipeline_preview(resource, &default_environment, &error);
    /* A worker holds one object at a time. A preview holds them all, as trees. */
    assert(memory_peak() < MEMORY_CAP + 40 * json_dumpb(objects, NULL, 0, JSON_COMPACT));
    assert(objects || *error.text);
    each_element(object, objects) {
        assert(equal(string_at(object, "metadata", "namespace"), "shop"));
        assert(equal(string_at(object, "metadata", "labels", LABEL_CLUSTER), "db"));
    }
}

/* An older CRD may have let it in. */
static void run_pass(const json_t *resource)
{
    auto_free char *text = json_text(resource);
    memory_peak();
    struct cluster_state *state = state_new("shop", "db");
    state_put_resource(state, span_of(text));
    struct effects effects =
        pipeline_pass(state, &default_environment, (struct instant){ HOURS, 20000 * DAYS });
    assert(memory_peak() < MEMORY_CAP);
    assert(effects.requests); /* its first child, or the status that says why not */
    for (struct request *request; (request = effects.requests); request_free(request))
        effects.requests = request->next;
    json_decref(effects.events);
    state_free(state);
}

/* The input is a manifest, and after a line "..." what to spoil in its spec. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span script = INPUT(data, size);
    struct error error;
    json_auto_t *manifest = yaml_parse(take_until(&script, "\n...\n"), "input", &error);
    if (!json_is_object(json_at(manifest, "spec")))
        return -1;
    auto_free char *text = json_text(json_at(manifest, "spec"));
    /* Few inputs would come by such a line, so half of the others are spoilt by their hash. */
    uint64_t hashes[3] = { hash_bytes(HASH_START, data, size) };
    for (size_t i = 1; i < ARRAY_LEN(hashes); i++)
        hashes[i] = hash_number(hashes[i - 1], hashes[i - 1]);
    if (!script.length && hashes[0] >> 63)
        script = INPUT(hashes, sizeof hashes);
    auto_buffer spoilt = damage(span_of(text), script, false);
    json_auto_t *resource = json_make("{apiVersion: " API_VERSION ", kind: DroverCluster,"
                                      " metadata: {namespace: shop, name: db}, spec: %p}",
                                      parse_strictly(buffer_span(&spoilt)));

    json_auto_t *faults =
        schema_check_resource(json_at(all_kinds, "DroverCluster", "schema"), resource);
    if (!json_array_size(faults))
        check_preview(resource);
    json_object_update_new(json_at(resource, "metadata"),
                           json_make("{uid: u, resourceVersion: '1', generation: 1}"));
    run_pass(resource);
    return 0;
}
