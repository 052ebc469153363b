#include "tests/unit/unit.h"

#include <regex.h>

#include "drover/schema.h"
#include "drover/yaml.h"

static json_t *parse(const char *yaml)
{
    struct error error;
    json_t *value = yaml_parse(span_of(yaml), "case", &error);
    if (!value)
        fail_msg("%s", error.text);
    return value;
}

static void assert_faults(const char *schema_yaml, const char *value_yaml, const char *wanted)
{
    json_auto_t *schema = parse(schema_yaml);
    json_auto_t *value = parse(value_yaml);
    json_auto_t *faults = schema_check(schema, value);
    auto_buffer text = { 0 };
    each_element(fault, faults)
        buffer_printf(&text, "%s%s: %s", fault_index ? "\n" : "", string_at(fault, "path"),
                      string_at(fault, "cause"));
    assert_string_equal(buffer_text(&text), wanted);
}

static void scalars_are_checked(void **state)
{
    assert_faults("items: {type: integer, minimum: 1, maximum: 3}", "[1, 3, 0, 4, '2', 1.5, NaN]",
                  "[2]: must be at least 1\n[3]: must be at most 3\n"
                  "[4]: must be a whole number, without quotes\n[5]: must be a whole number\n"
                  "[6]: must be a whole number");
    assert_faults(
        "items: {type: string, maxLength: 2, pattern: '^[^x]*$'}", "[éé, abc, x, null]",
        "[1]: must have at most 2 characters\n[2]: must match ^[^x]*$\n[3]: must be text");
    assert_faults("items: {enum: [Retain, Delete]}", "[Delete, retain, Keep]",
                  "[1]: unsupported value \"retain\"; did you mean Retain?\n"
                  "[2]: unsupported value \"Keep\"; expected Retain or Delete");
    assert_faults("items: {x-kubernetes-int-or-string: true}", "[1, a, 0.5]",
                  "[2]: must be text or a whole number");
}

static void maps_and_lists_are_checked(void **state)
{
    assert_faults("{required: [size], properties: {size: {type: string}, class: {type: string}}}",
                  "{size: null, class: null, clas: a}",
                  "clas: unknown field; did you mean class?\nsize: is required");
    assert_faults(
        "{additionalProperties: {type: string}, propertyNames: {pattern: ^a, title: an a}}",
        "{a: x, b: x, a.b: 1}", "b: must be an a\na.b: must be text");
    assert_faults("{x-kubernetes-preserve-unknown-fields: true}", "{any: [thing]}", "");
    assert_faults("{x-kubernetes-preserve-unknown-fields: true}", "[{any: thing}]", "");
    assert_faults("{x-kubernetes-list-type: set, items: {type: string}}", "[a, b, a]",
                  "[2]: repeats item 0");
    assert_faults("maxItems: 1", "[a, b]", ": must have at most 1 items");
}

static void nulls_stay_in_patches(void **state)
{
    json_auto_t *schema =
        parse("additionalProperties: {x-kubernetes-preserve-unknown-fields: true}");
    json_auto_t *value = parse("{gone: null, patch: {deletes: null}}");
    json_auto_t *faults = schema_check(schema, value);
    assert_json(faults, "[]");
    assert_json(value, "{patch: {deletes: null}}");
}

/* What the API server enforces and schema_check ignores would let render and a fleet disagree. */
static void assert_checkable(const json_t *schema, const char *name, bool described)
{
    static const char *const keywords[] = {
        "type",
        "description",
        "title",
        "properties",
        "additionalProperties",
        "propertyNames",
        "items",
        "required",
        "enum",
        "pattern",
        "minimum",
        "maximum",
        "minLength",
        "maxLength",
        "minItems",
        "maxItems",
        "minProperties",
        "maxProperties",
        "x-kubernetes-int-or-string",
        "x-kubernetes-preserve-unknown-fields",
        "x-kubernetes-list-type",
        "x-kubernetes-list-map-keys",
        "x-kubernetes-validations",
        "mistakes",
        NULL,
    };
    each_field(keyword, value, schema) {
        if (!is_listed(keywords, keyword) && !equal(json_string_value(value), "int64"))
            fail_msg("%s: schema_check does not apply %s", name, keyword);
        if (is_listed(
                (const char *const[]){ "items", "additionalProperties", "propertyNames", NULL },
                keyword))
            assert_checkable(value, name, false);
    }
    if (described && is_empty(string_at(schema, "description")))
        fail_msg("%s has no description", name);
    const char *pattern = string_at(schema, "pattern");
    regex_t compiled;
    for (const char *at = pattern; at && (at = strchr(at, '\\')); at += 2)
        if (!at[1] || !strchr(".*+?()[]{}|^$\\", at[1]))
            fail_msg("%s: POSIX and RE2 read \\%c differently", name, at[1]);
    if (regcomp(&compiled, pattern ? pattern : "", REG_EXTENDED) != 0)
        fail_msg("%s: the pattern is not a POSIX one", name);
    regfree(&compiled);
    each_field(field, property, json_at(schema, "properties"))
        assert_checkable(property, field, true);
}

static void every_field_is_described_and_checkable(void **state)
{
    json_auto_t *kinds = schema_kinds();
    assert_non_null(
        json_at(kinds, "DroverCluster", "schema", "properties", "spec", "properties", "etcd"));
    each_field(name, kind, kinds)
        assert_checkable(json_at(kind, "schema", "properties", "spec"), name, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scalars_are_checked),
        cmocka_unit_test(maps_and_lists_are_checked),
        cmocka_unit_test(nulls_stay_in_patches),
        cmocka_unit_test(every_field_is_described_and_checkable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
