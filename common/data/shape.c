#include "common/data/shape.h"

#include <ctype.h>

#include "drover/encoding.h"

#define MOST_FAULTS 50
#define MOST_FIELDS 128

const struct shape shape_any = { "anything" }, shape_text = { "text" },
                   shape_integer = { "a whole number" }, shape_boolean = { "true or false" },
                   shape_port = { "text or a whole number" },
                   shape_quantity = { "a quantity such as 500m or 2Gi" };

const char *const byte_quantities[] = {
    "memory", "storage", "ephemeral-storage", "hugepages-2Mi", "hugepages-1Gi", "sizeLimit", NULL
};

const char *quantity_mistake(const char *key, const json_t *value)
{
    const char *text = json_string_value(value);
    double amount = json_number_value(value);
    if (text && !parse_quantity(text, &amount))
        return NULL;
    int unit = text ? (unsigned char)text[strlen(text) - 1] : '0';
    bool scales_up = isalpha(unit) && !strchr("mun", unit);
    if (equal(key, "cpu") && scales_up)
        return "that unit means thousands of cores or more; thousandths of a core are written m";
    /* Larger ones are sound: Kubernetes itself writes 1.1Gi as 1181116006400m. */
    if (!is_listed(byte_quantities, key) || scales_up || amount <= 0 || amount >= 0x1p20)
        return NULL;
    return unit == 'm'     ? "the unit m means thousandths of a byte; write Mi"
           : isalpha(unit) ? "that unit means fractions of a byte; write Mi or Gi"
                           : "a number without a unit means bytes; add Mi or Gi";
}

const struct shape_field *shape_field_named(const struct shape *shape, const char *name)
{
    for (const struct shape_field *field = shape->fields; field && field->name; field++)
        if (equal(field->name, name))
            return field;
    return NULL;
}

/* A field that exists one or two levels down has more likely slipped than been misspelt. */
static char *home_of(const struct shape *shape, const char *name, int depth)
{
    for (const struct shape_field *field = shape->fields; field && field->name; field++) {
        const char *item = field->holder == HOLDS_LIST ? "[]" : "";
        auto_free char *deeper = depth > 1 ? home_of(field->shape, name, depth - 1) : NULL;
        if (deeper)
            return format("%s%s.%s", field->name, item, deeper);
        if (depth == 1 && shape_field_named(field->shape, name))
            return format("%s%s", field->name, item);
    }
    return NULL;
}

static char *hint_for(const struct shape *shape, const char *name)
{
    const char *names[MOST_FIELDS];
    size_t count = 0;
    for (; count < MOST_FIELDS && shape->fields[count].name; count++)
        names[count] = shape->fields[count].name;
    for (int depth = 1; depth <= 2; depth++) {
        auto_free char *home = home_of(shape, name, depth);
        if (home)
            return format("does it belong under %s?", home);
    }
    const char *nearest = nearest_word(name, names, count);
    return nearest
               ? format("did you mean %s?", nearest)
               : format("if your Kubernetes' %s has it, list it in spec.newerFields", shape->name);
}

static bool fits(const struct shape *shape, const json_t *value)
{
    const char *text = json_string_value(value);
    double amount;
    if (shape == &shape_quantity)
        return json_is_number(value) || parse_quantity(text, &amount);
    if (shape == &shape_text || shape == &shape_port)
        return text || (shape == &shape_port && json_is_integer(value));
    if (shape == &shape_integer)
        return json_is_integer(value);
    if (shape == &shape_boolean)
        return json_is_boolean(value);
    return shape == &shape_any || json_is_object(value);
}

static void fault(json_t *faults, const char *path, const char *cause, const char *more)
{
    if (json_array_size(faults) < MOST_FAULTS)
        json_array_append_new(faults, json_make("'%s: %s%s'", path, cause, more));
}

static void check_value(const struct shape *shape, const char *key, const json_t *value,
                        const json_t *newer, const char *path, json_t *faults)
{
    const char *cause = shape == &shape_quantity ? quantity_mistake(key, value) : NULL;
    if (cause)
        fault(faults, path, cause, "");
    shape_check(shape, value, newer, path, faults);
}

static void check_field(const struct shape_field *field, const json_t *value, const json_t *newer,
                        const char *path, json_t *faults)
{
    if (field->holder == HOLDS_ONE || json_is_null(value)) {
        check_value(field->shape, field->name, value, newer, path, faults);
    } else if (field->holder == HOLDS_LIST && json_is_array(value)) {
        each_element(item, value) {
            auto_free char *inner = format("%s[%zu]", path, item_index);
            /* A list of scalars can hold the directive {$patch: replace} too. */
            if (field->shape->fields || !json_at(item, "$patch"))
                shape_check(field->shape, item, newer, inner, faults);
        }
    } else if (field->holder == HOLDS_MAP && json_is_object(value)) {
        each_field(key, item, value) {
            auto_free char *inner = format("%s.%s", path, key);
            if (*key != '$')
                check_value(field->shape, key, item, newer, inner, faults);
        }
    } else {
        fault(faults, path, "must be ", field->holder == HOLDS_LIST ? "a list" : "a map");
    }
}

void shape_check(const struct shape *shape, const json_t *value, const json_t *newer,
                 const char *path, json_t *faults)
{
    if (!value || json_is_null(value))
        return;
    if (!fits(shape, value)) {
        bool lacks_quotes =
            shape == &shape_text && (json_is_number(value) || json_is_boolean(value));
        fault(faults, path, "must be ",
              shape->fields  ? "a map"
              : lacks_quotes ? "text; put it in quotes"
                             : shape->name);
        return;
    }
    each_field(name, inside, shape->fields ? value : NULL) {
        if (json_array_size(faults) >= MOST_FAULTS)
            return;
        const struct shape_field *field = shape_field_named(shape, name);
        auto_free char *inner = format("%s.%s", path, name);
        if (field) {
            check_field(field, inside, newer, inner, faults);
        } else if (*name != '$' && !json_has_string(newer, name)) {
            auto_free char *hint = hint_for(shape, name);
            fault(faults, inner, "unknown field; ", hint);
        }
    }
}

void shape_drop_unknown(const struct shape *shape, json_t *value, const json_t *newer)
{
    if (!shape->fields)
        return;
    each_element(item, value)
        shape_drop_unknown(shape, item, newer);
    const char *name;
    json_t *inside;
    void *next;
    json_object_foreach_safe(value, next, name, inside) {
        const struct shape_field *field = shape_field_named(shape, name);
        if (field && field->holder != HOLDS_MAP)
            shape_drop_unknown(field->shape, inside, newer);
        else if (!field && !json_has_string(newer, name))
            json_object_del(value, name);
    }
}
