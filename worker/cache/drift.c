/* Telling whether a live object still has our fields, and taking back those that it has lost. */
#include "worker/cache/child.h"

#include "drover/encoding.h"

/* The server leaves these out. */
static bool is_zero(const json_t *value)
{
    return json_is_null(value) || json_is_false(value) || equal(json_string_value(value), "") ||
           (json_is_integer(value) && !json_integer_value(value));
}

static bool as_quantity(const json_t *value, double *amount)
{
    *amount = json_number_value(value);
    return json_is_number(value) || parse_quantity(json_string_value(value), amount);
}

static bool agrees(const json_t *wanted, const json_t *live, bool in_resources)
{
    if (json_is_object(wanted)) {
        each_field(key, value, wanted)
            if (!agrees(value, json_object_get(live, key), in_resources || equal(key, "resources")))
                return false;
        return true;
    }
    if (json_is_array(wanted)) {
        each_element(element, wanted)
            if (!agrees(element, json_array_get(live, element_index), in_resources))
                return false;
        return json_array_size(wanted) == json_array_size(live);
    }
    double ours, theirs; /* the server rewrites 0.5 as 500m */
    if (in_resources && as_quantity(wanted, &ours) && as_quantity(live, &theirs))
        return ours == theirs;
    return live ? json_equal(wanted, live) : is_zero(wanted);
}

bool fields_agree(const json_t *wanted, struct span live)
{
    json_auto_t *object = json_parse(live, NULL);
    each_field(key, value, wanted) {
        bool is_type = equal(key, "kind") || equal(key, "apiVersion"); /* absent in lists */
        if (!is_type && !agrees(value, json_object_get(object, key), false))
            return false;
    }
    return true;
}

static void move_fields(json_t *from, json_t *to, const char *part)
{
    json_auto_t *moved = json_make("{%s: %p}", part, json_share(json_at(from, "fieldsV1", part)));
    json_object_update_recursive(json_at(to, "fieldsV1"), moved);
    json_put(from, NULL, "fieldsV1", part);
}

static json_t *take_all_content(const struct child *child)
{
    json_auto_t *entries = json_parse(span_of(child->shared_fields), NULL);
    json_t *ours = json_make("{manager: " FIELD_MANAGER ", operation: Apply, apiVersion: %s,"
                             " fieldsType: FieldsV1, fieldsV1: {}}",
                             kinds[child->kind].api_version);
    json_t *kept = json_make("[%p]", ours);
    each_element(entry, entries) {
        move_fields(entry, ours, "f:spec");
        move_fields(entry, ours, "f:data");
        if (equal(string_at(entry, "manager"), FIELD_MANAGER))
            json_object_update_recursive(json_at(ours, "fieldsV1"), json_at(entry, "fieldsV1"));
        else if (json_object_size(json_at(entry, "fieldsV1")))
            json_array_append(kept, entry);
    }
    return json_make("[{op: replace, path: /metadata/managedFields, value: %p}]", kept);
}

json_t *plan_takeover(const struct child *child, bool others_too)
{
    if (child->shared_fields && others_too)
        return take_all_content(child);
    if (child->creator_entry < 0)
        return NULL;
    return json_make("[{op: replace, path: /metadata/managedFields/%d/operation, value: Apply}]",
                     child->creator_entry);
}
