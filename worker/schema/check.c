#include "worker/schema/internal.h"

#include <regex.h>
#include <unistr.h>

#define MOST_FAULTS 50

const char *schema_list_words(const json_t *words)
{
    struct buffer text = { 0 };
    each_element(word, words)
        buffer_printf(&text, "%s%s",
                      !word_index                               ? ""
                      : word_index + 1 < json_array_size(words) ? ", "
                                                                : " or ",
                      json_is_string(word) ? json_string_value(word) : keep_text(json_text(word)));
    return keep_text(buffer_take(&text));
}

const char *schema_suggest(const char *word, const json_t *candidates)
{
    const char *const *words = NULL;
    each_element(candidate, candidates)
        if (json_is_string(candidate))
            words = texts_with(words, json_string_value(candidate));
    const char *nearest = word ? nearest_word(word, words, texts_count(words)) : NULL;
    if (nearest)
        return textf("did you mean %s?", nearest);
    return textf("expected %s",
                 json_array_size(candidates) ? schema_list_words(candidates) : "none");
}

/* Returns false, like error_set. */
PRINTF(3, 4) static bool fault(json_t *faults, const char *path, const char *pattern, ...)
{
    json_array_append_new(faults,
                          json_make("{path: %s, cause: %s}", path, TEXT_OF_ARGUMENTS(pattern)));
    return false;
}

static bool fits_unquoted(const char *type, const char *text)
{
    json_auto_t *bare = json_parse(span_of(text), NULL);
    return (equal(type, "boolean") && json_is_boolean(bare)) ||
           (equal(type, "integer") && json_is_integer(bare)) ||
           (equal(type, "number") && json_is_number(bare));
}

static bool check_type(const json_t *schema, const json_t *value, const char *path, json_t *faults)
{
    bool either = true_at(schema, "x-kubernetes-int-or-string");
    const struct {
        const char *type, *words;
        bool fits;
    } types[] = {
        { "object", "a map", json_is_object(value) },
        { "array", "a list", json_is_array(value) },
        { "string", "text", json_is_string(value) },
        { "integer", "a whole number", json_is_integer(value) },
        { "number", "a number", json_is_number(value) },
        { "boolean", "true or false", json_is_boolean(value) },
        { "either", "text or a whole number", json_is_string(value) || json_is_integer(value) },
    };
    const char *type = either ? "either" : string_at(schema, "type");
    for (size_t i = 0; i < ARRAY_LEN(types); i++) {
        if (!equal(types[i].type, type) || types[i].fits)
            continue;
        bool quoted = fits_unquoted(type, json_string_value(value));
        json_array_append_new(faults,
                              json_make("{path: %s, cause: must be %s%s, needsText: %p}", path,
                                        types[i].words, quoted ? ", without quotes" : "",
                                        json_boolean(either || equal(type, "string"))));
        return false;
    }
    return true;
}

static bool check_enum(const json_t *schema, const json_t *value, const char *path, json_t *faults)
{
    const json_t *choices = json_at(schema, "enum");
    each_element(choice, choices)
        if (json_equal(choice, value))
            return true;
    if (!choices)
        return true;
    return fault(faults, path, "unsupported value %.80s; %s", keep_text(json_text(value)),
                 schema_suggest(json_string_value(value), choices));
}

static bool check_bounds(const json_t *schema, const json_t *value, const char *path,
                         json_t *faults)
{
    const struct {
        bool applies;
        const char *least, *most, *verb, *unit;
        double amount;
    } bounds[] = {
        { json_is_number(value), "minimum", "maximum", "be", "", json_number_value(value) },
        { json_is_string(value), "minLength", "maxLength", "have", " characters",
          (double)u8_mbsnlen((const uint8_t *)json_string_value(value),
                             json_string_length(value)) },
        { json_is_array(value), "minItems", "maxItems", "have", " items",
          (double)json_array_size(value) },
        { json_is_object(value), "minProperties", "maxProperties", "have", " entries",
          (double)json_object_size(value) },
    };
    for (size_t i = 0; i < ARRAY_LEN(bounds); i++) {
        const json_t *least = json_at(schema, bounds[i].least),
                     *most = json_at(schema, bounds[i].most);
        bool low = least && bounds[i].amount < json_number_value(least);
        bool high = most && bounds[i].amount > json_number_value(most);
        if (bounds[i].applies && (low || high))
            return fault(faults, path, "must %s at %s %.15g%s", bounds[i].verb,
                         low ? "least" : "most", json_number_value(low ? least : most),
                         bounds[i].unit);
    }
    return true;
}

static bool check_pattern(const json_t *schema, const char *text, const char *path, json_t *faults)
{
    const char *pattern = string_at(schema, "pattern"), *title = string_at(schema, "title");
    if (!pattern || !text)
        return true;
    regex_t compiled;
    int broken = regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB);
    assert(!broken);
    bool matches = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return matches ||
           fault(faults, path, "must %s %s", title ? "be" : "match", title ? title : pattern);
}

static void check_value(const json_t *schema, json_t *value, const char *path, json_t *faults);

static const json_t *field_schema(const json_t *schema, const char *name)
{
    const json_t *declared = json_at(schema, "properties", name);
    return declared ? declared : json_at(schema, "additionalProperties");
}

static void refuse_unknown(const json_t *schema, const char *name, const char *path, json_t *faults)
{
    json_auto_t *names = json_array();
    each_field(known, property, json_at(schema, "properties"))
        json_array_append_new(names, json_string(known));
    fault(faults, path, "unknown field; %s", schema_suggest(name, names));
}

static char *path_of_field(const char *path, const char *name)
{
    return format("%s%s%s", path, *path ? "." : "", name);
}

static void check_fields(const json_t *schema, json_t *object, const char *path, json_t *faults)
{
    each_field(name, value, object) {
        if (json_array_size(faults) >= MOST_FAULTS)
            return;
        auto_free char *inner = path_of_field(path, name);
        if (!check_pattern(json_at(schema, "propertyNames"), name, inner, faults))
            continue;
        if (field_schema(schema, name))
            check_value(field_schema(schema, name), value, inner, faults);
        else if (!true_at(schema, "x-kubernetes-preserve-unknown-fields"))
            refuse_unknown(schema, name, inner, faults);
    }
    each_element(name, json_at(schema, "required")) {
        auto_free char *inner = path_of_field(path, json_string_value(name));
        if (!json_at(object, json_string_value(name)))
            fault(faults, inner, "is required");
    }
}

static bool same_item(const json_t *schema, const json_t *a, const json_t *b)
{
    const char *type = string_at(schema, "x-kubernetes-list-type");
    each_element(key, json_at(schema, "x-kubernetes-list-map-keys"))
        if (!json_equal(json_at(a, json_string_value(key)), json_at(b, json_string_value(key))))
            return false;
    return equal(type, "map") || (equal(type, "set") && json_equal(a, b));
}

static void check_items(const json_t *schema, json_t *list, const char *path, json_t *faults)
{
    bool unique = json_at(schema, "x-kubernetes-list-type");
    each_element(item, list) {
        if (json_array_size(faults) >= MOST_FAULTS)
            return;
        auto_free char *inner = format("%s[%zu]", path, item_index);
        check_value(json_at(schema, "items"), item, inner, faults);
        for (size_t earlier = 0; unique && earlier < item_index; earlier++) {
            if (same_item(schema, json_array_get(list, earlier), item)) {
                fault(faults, inner, "repeats item %zu", earlier);
                break;
            }
        }
    }
}

static void drop_nulls(const json_t *schema, json_t *object)
{
    const char *name;
    json_t *value;
    void *next;
    json_object_foreach_safe(object, next, name, value)
        if (json_is_null(value) && field_schema(schema, name))
            json_object_del(object, name);
}

static void check_value(const json_t *schema, json_t *value, const char *path, json_t *faults)
{
    drop_nulls(schema, value);
    if (!check_type(schema, value, path, faults) || !check_enum(schema, value, path, faults) ||
        !check_bounds(schema, value, path, faults) ||
        !check_pattern(schema, json_string_value(value), path, faults))
        return;
    if (json_is_object(value))
        check_fields(schema, value, path, faults);
    else if (json_at(schema, "items"))
        check_items(schema, value, path, faults);
}

json_t *schema_check(const json_t *schema, json_t *value)
{
    json_t *faults = json_array();
    check_value(schema, value, "", faults);
    return faults;
}

/* What the API server knows of every kind. */
static json_t *metadata_schema(const json_t *own)
{
    /* clang-format off */
    json_t *schema = json_make(
        "{type: object, required: [name], properties: {"
        "   name: {type: string, maxLength: 253},"
        "   namespace: {type: string, maxLength: 63, pattern: %s, title: the name of a namespace},"
        "   labels: {type: object, additionalProperties: {type: string, maxLength: 63}},"
        "   annotations: {type: object, additionalProperties: {type: string}}}}",
        "^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$");
    /* clang-format on */
    static const char *const unchecked[] = {
        "creationTimestamp",
        "deletionGracePeriodSeconds",
        "deletionTimestamp",
        "finalizers",
        "generateName",
        "generation",
        "managedFields",
        "ownerReferences",
        "resourceVersion",
        "selfLink",
        "uid",
    };
    json_t *properties = json_at(schema, "properties");
    for (size_t i = 0; i < ARRAY_LEN(unchecked); i++)
        json_put(properties, json_make("{x-kubernetes-preserve-unknown-fields: true}"),
                 unchecked[i]);
    json_object_update(properties, json_at(own, "properties"));
    return schema;
}

json_t *schema_check_resource(const json_t *schema, json_t *resource)
{
    json_auto_t *whole = json_copy((json_t *)schema);
    json_t *properties =
        json_make("{apiVersion: {type: string}, kind: {type: string}, metadata: %p}",
                  metadata_schema(json_at(schema, "properties", "metadata")));
    json_object_update_missing(properties, json_at(schema, "properties"));
    json_put(whole, properties, "properties");
    if (!json_at(resource, "metadata") || json_is_null(json_at(resource, "metadata")))
        json_put(resource, json_object(), "metadata");
    json_object_del(resource, "status");
    return schema_check(whole, resource);
}
