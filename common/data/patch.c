/*
 * A patch is first checked whole, so merging cannot fail. kubectl finds a fault only where the
 * original has something to merge with; here it does not depend on Drover's defaults.
 */
#include "drover/patch.h"

#include "common/data/shape.h"

#define PATCH "$patch"
#define RETAIN_KEYS "$retainKeys"
#define SET_ORDER "$setElementOrder/"
#define DELETE_FROM "$deleteFromPrimitiveList/"

#define LONGEST_LIST 1000
#define MOST_NAMESAKES 8 /* in a list: each is merged into the same item, and walks all of it */

/* How a field is patched. A list that does not merge is replaced whole. */
struct patch_rule {
    const char *field;
    const struct shape *inside; /* of the map, or of each item that merges; NULL: unknown */
    bool merges;
    const char *key; /* what identifies an item; NULL in a set of scalars */
};

static struct patch_rule rule_for(const struct shape *shape, const char *name)
{
    const struct shape_field *field = shape ? shape_field_named(shape, name) : NULL;
    if (!field || (field->holder != HOLDS_ONE && !field->merge_key))
        return (struct patch_rule){ name };
    return (struct patch_rule){ name, field->shape->fields ? field->shape : NULL, field->merge_key,
                                is_empty(field->merge_key) ? NULL : field->merge_key };
}

/* The list that a directive such as "$setElementOrder/env" is about, or NULL. */
static const char *list_named_by(const char *key, const char *directive)
{
    return starts_with(key, directive) ? key + strlen(directive) : NULL;
}

static bool is_directive(const char *key)
{
    return equal(key, PATCH) || equal(key, RETAIN_KEYS) || starts_with(key, SET_ORDER) ||
           starts_with(key, DELETE_FROM);
}

static bool patch_says(const json_t *map, const char *action)
{
    return equal(string_at(map, PATCH), action);
}

static const json_t *identity(const json_t *item, const char *key)
{
    return key ? json_at(item, key) : item;
}

static char *label_of(const json_t *item, const char *key)
{
    char *text = json_dumps(identity(item, key), JSON_ENCODE_ANY | JSON_SORT_KEYS);
    return text ? text : xstrdup("");
}

/* An index has, for each identity, the positions of its items. So a merge takes linear time. */
static json_t *positions(const json_t *index, const json_t *item, const char *key)
{
    auto_free char *label = label_of(item, key);
    return *label ? json_at(index, label) : NULL;
}

static void index_add(json_t *index, const json_t *item, const char *key, size_t at)
{
    auto_free char *label = label_of(item, key);
    if (!json_at(index, label))
        json_put(index, json_array(), label);
    json_array_append_new(json_at(index, label), json_integer((json_int_t)at));
}

static json_t *index_of(const json_t *list, const char *key)
{
    json_t *index = json_object();
    each_element(item, list)
        index_add(index, item, key, item_index);
    return index;
}

/* Of the first item with the identity of `item`, or -1. */
static long position(const json_t *index, const json_t *item, const char *key)
{
    const json_t *first = json_array_get(positions(index, item, key), 0);
    return first ? (long)json_integer_value(first) : -1;
}

/* Checking. Each level puts its part of the path in front of the error. */

static bool check_value(const json_t *value, struct patch_rule rule, struct error *error);

static bool check_item(const json_t *item, struct patch_rule rule, struct error *error)
{
    if (rule.merges && !rule.key)
        return json_is_string(item) || error_set(error, ": must be text");
    if (rule.merges && !json_is_object(item))
        return error_set(error, ": must be a map");
    const json_t *id = rule.merges ? identity(item, rule.key) : NULL;
    if (rule.merges && !patch_says(item, "replace") && !json_is_string(id) && !json_is_number(id))
        return error_set(error, ": lacks the merge key %s", rule.key);
    return check_value(item, (struct patch_rule){ .inside = rule.inside }, error);
}

static bool check_list(const json_t *list, struct patch_rule rule, struct error *error)
{
    if (!json_is_array(list))
        return error_set(error, ": must be a list");
    if (json_array_size(list) > LONGEST_LIST)
        return error_set(error, ": has more than the limit of %d items", LONGEST_LIST);
    json_auto_t *index = index_of(rule.key ? list : NULL, rule.key);
    each_element(item, list) {
        if (!check_item(item, rule, error))
            return error_set(error, "[%zu]%s", item_index, error->text);
        if (rule.key && json_array_size(positions(index, item, rule.key)) > MOST_NAMESAKES)
            return error_set(error, "[%zu]: more than %d items have this %s", item_index,
                             MOST_NAMESAKES, rule.key);
    }
    return true;
}

static bool check_order(const json_t *order, const json_t *list, const char *key,
                        struct error *error)
{
    long last = -1;
    json_auto_t *index = index_of(order, key);
    each_element(item, list) {
        if (!json_array_size(order) || json_at(item, PATCH))
            continue;
        long at = position(index, item, key);
        if (at <= last)
            return error_set(error, ": must name every item of the patch's list, in its order");
        last = at;
    }
    return true;
}

static bool check_retained(const json_t *map, const json_t *retained, struct error *error)
{
    if (!check_list(retained, (struct patch_rule){ .merges = true }, error))
        return false;
    each_field(key, value, map)
        if (!is_directive(key) && !json_is_null(value) && !json_has_string(retained, key))
            return error_set(error, ": lacks %s, which the patch sets", key);
    return true;
}

static bool check_field(const json_t *map, const char *key, const struct shape *shape,
                        struct error *error)
{
    const json_t *value = json_at(map, key);
    const char *ordered = list_named_by(key, SET_ORDER), *pruned = list_named_by(key, DELETE_FROM);
    struct patch_rule rule = rule_for(shape, ordered ? ordered : pruned ? pruned : key);
    if (equal(key, PATCH))
        return patch_says(map, "replace") || patch_says(map, "delete") ||
               error_set(error, ": must be replace or delete");
    if (equal(key, RETAIN_KEYS))
        return check_retained(map, value, error);
    if (ordered)
        return check_list(value, rule, error) &&
               check_order(value, json_at(map, ordered), rule.key, error);
    if (pruned && (!rule.merges || rule.key))
        return error_set(error, ": %s is not a merged list of scalars", pruned);
    if (pruned)
        return check_list(value, rule, error);
    if (*key == '$')
        return error_set(error, ": unknown directive");
    return json_is_null(value) || check_value(value, rule, error);
}

static bool check_value(const json_t *value, struct patch_rule rule, struct error *error)
{
    if (rule.merges || (json_is_array(value) && !rule.inside))
        return check_list(value, rule, error);
    if (rule.inside && !json_is_object(value))
        return error_set(error, ": must be a map");
    each_field(key, field, value)
        if (!check_field(value, key, rule.inside, error))
            return error_set(error, ".%s%s", key, error->text);
    return true;
}

/* Merging. The target is changed in place, and the patch is only read. */

static void merge_map(json_t *target, const json_t *patch, const struct shape *shape);

/*
 * A copy of part of the patch as the API server would store it: without nulls and directives.
 * If it is `unmatched` in the original, kubectl also drops each map that has a $patch.
 */
static json_t *adopt(const json_t *value, bool unmatched)
{
    if (json_is_null(value) || (unmatched && json_at(value, PATCH)))
        return NULL;
    if (!json_is_object(value) && !json_is_array(value))
        return json_deep_copy(value);
    json_t *copy = json_is_object(value) ? json_object() : json_array();
    each_field(key, field, value)
        if (!is_directive(key))
            json_put(copy, adopt(field, unmatched), key);
    each_element(item, value)
        if (!json_at(item, PATCH) && !json_is_null(item))
            json_array_append_new(copy, adopt(item, unmatched));
    return copy;
}

/* Moves the items that `order` names out of `list`, in that order. */
static json_t *take_in_order(json_t *list, const json_t *order, const char *key)
{
    json_t *taken = json_array();
    if (!json_array_size(order))
        return taken;
    json_auto_t *index = index_of(list, key), *all = json_copy(list);
    each_element(wanted, order) {
        json_t *places = positions(index, wanted, key);
        each_element(at, places)
            json_array_append(taken, json_array_get(all, json_integer_value(at)));
        json_array_clear(places);
    }
    json_array_clear(list);
    each_element(item, all)
        if (!identity(item, key) || json_array_size(positions(index, item, key)))
            json_array_append(list, item);
    return taken;
}

/*
 * Items that `order` names follow it, and the others keep their order. One of the others goes
 * before a named item only if it stood before it in `before`; so new items come early.
 */
static void arrange(json_t *list, const json_t *order, const json_t *before, const char *key)
{
    json_auto_t *named = take_in_order(list, order, key);
    json_auto_t *others = take_in_order(list, before, key);
    json_array_extend(others, list);
    json_array_clear(list);
    size_t next = 0;
    json_auto_t *index = index_of(before, key);
    each_element(other, others) {
        long stood = position(index, other, key);
        while (next < json_array_size(named) &&
               (stood < 0 || position(index, json_array_get(named, next), key) < stood))
            json_array_append(list, json_array_get(named, next++));
        json_array_append(list, other);
    }
    while (next < json_array_size(named))
        json_array_append(list, json_array_get(named, next++));
}

/* Returns the order that $setElementOrder is weighed against. */
static json_t *merge_items(json_t *list, const json_t *patch, struct patch_rule rule)
{
    size_t length = json_array_size(list);
    json_auto_t *items = json_array();
    json_auto_t *deleted = json_array();
    each_element(item, patch) {
        if (patch_says(item, "delete"))
            json_array_append(deleted, item);
        else if (!json_at(item, PATCH))
            json_array_append(items, item);
    }
    json_decref(take_in_order(list, deleted, rule.key));
    json_auto_t *before = json_copy(list);
    json_t *baseline = json_copy(list);
    bool replace = json_find(patch, PATCH, "replace");
    if (replace)
        json_array_clear(list);
    json_auto_t *index = index_of(list, rule.key);
    each_element(item, items) {
        long at = replace ? -1 : position(index, item, rule.key);
        if (at >= 0 && rule.key)
            merge_map(json_array_get(list, at), item, rule.inside);
        if (at >= 0)
            continue;
        index_add(index, item, rule.key, json_array_size(list));
        json_array_append_new(list, adopt(item, false));
        /* In kubectl, new items that fill the room of deleted ones count as having stood last. */
        if (!replace && json_array_size(baseline) < length)
            json_array_append(baseline, item);
    }
    arrange(list, items, before, rule.key);
    return baseline;
}

static void merge_field(json_t *target, const json_t *patch, struct patch_rule rule)
{
    auto_free char *order_key = format(SET_ORDER "%s", rule.field);
    const json_t *value = json_at(patch, rule.field), *order = json_at(patch, order_key);
    json_t *current = json_at(target, rule.field);
    json_auto_t *before = NULL;
    if (json_is_object(current) && json_is_object(value)) {
        merge_map(current, value, rule.inside);
    } else if (json_is_array(current) && rule.merges && !json_is_null(value)) {
        before = merge_items(current, value, rule);
    } else {
        before = json_share(current);
        if (value)
            json_put(target, adopt(value, !json_is_array(current)), rule.field);
    }
    json_t *merged = json_at(target, rule.field);
    if (order && json_is_array(merged)) {
        json_auto_t *baseline = json_copy(before);
        arrange(merged, order, baseline, rule.key);
    }
}

static void merge_map(json_t *target, const json_t *patch, const struct shape *shape)
{
    if (json_at(patch, PATCH)) {
        json_object_clear(target);
        if (patch_says(patch, "replace"))
            json_object_update_new(target, adopt(patch, false));
        return;
    }
    const json_t *retained = json_at(patch, RETAIN_KEYS);
    json_auto_t *fields = retained ? json_copy(target) : NULL;
    each_field(key, value, fields)
        if (!json_has_string(retained, key))
            json_object_del(target, key);
    each_field(key, value, patch) {
        const char *ordered = list_named_by(key, SET_ORDER);
        if (!is_directive(key) || (ordered && !json_at(patch, ordered)))
            merge_field(target, patch, rule_for(shape, ordered ? ordered : key));
    }
    each_field(key, value, patch) {
        const char *pruned = list_named_by(key, DELETE_FROM);
        if (pruned)
            json_decref(take_in_order(json_at(target, pruned), value, NULL));
    }
}

json_t *strategic_merge(enum patch_target target, const json_t *original, const json_t *patch,
                        struct error *error)
{
    struct patch_rule root = { .inside = target == PATCH_POD_TEMPLATE ? pod_template_shape
                                                                      : claim_shape };
    if (patch && !check_value(patch, root, error)) {
        error_set(error, "%s", error->text + strspn(error->text, ".: "));
        return NULL;
    }
    json_t *result = json_is_object(original) ? json_deep_copy(original) : json_object();
    merge_map(result, patch, root.inside);
    return result;
}
