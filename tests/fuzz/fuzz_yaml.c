/* What is read as YAML, or as JSON, is written as YAML that reads back the same. */
#include "drover/yaml.h"
#include "tests/fuzz/fuzz.h"

static int depth_of(const json_t *value)
{
    int deepest = 0;
    each_field(key, field, value) {
        int depth = depth_of(field);
        deepest = MAX(deepest, depth);
    }
    each_element(element, value) {
        int depth = depth_of(element);
        deepest = MAX(deepest, depth);
    }
    return deepest + 1;
}

/* Like kubectl, the reader takes 3.0 for 3. */
static bool is_same(const json_t *a, const json_t *b)
{
    if (json_is_real(a) && json_is_integer(b))
        return json_real_value(a) == json_number_value(b);
    if (!b || json_typeof(a) != json_typeof(b) || json_object_size(a) != json_object_size(b) ||
        json_array_size(a) != json_array_size(b))
        return false;
    each_field(key, field, a)
        if (!is_same(field, json_object_get(b, key)))
            return false;
    each_element(element, a)
        if (!is_same(element, json_array_get(b, element_index)))
            return false;
    return json_is_object(a) || json_is_array(a) || json_equal(a, b);
}

static void check_round_trip(const json_t *value)
{
    struct error error;
    auto_free char *text = yaml_text(value);
    json_auto_t *again = yaml_parse(span_of(text), "again", &error);
    assert(is_same(value, again));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span text = INPUT(data, size);
    struct error error;
    struct yaml_file *file = yaml_file_parse(text, "input", &error);
    assert(file || (starts_with(error.text, "input") && is_printable(error.text)));
    if (file) {
        auto_free char *path = xstrndup(text.data, size); /* its first key, and then anything */
        each_element(document, yaml_documents(file)) {
            assert(yaml_locate(file, document, "spec.containers[0].name").line >= 1);
            assert(yaml_locate(file, document, path).line >= 1);
            check_round_trip(document);
        }
        yaml_file_free(file);
    }

    json_auto_t *json = parse_strictly(text);
    if (json && depth_of(json) < YAML_MAX_DEPTH)
        check_round_trip(json);
    return 0;
}
