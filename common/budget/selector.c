#include <ctype.h>

#include "drover/budget.h"
#include "drover/scan.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define DOMAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789.-"

static bool is_value(const char *text)
{
    size_t length = text ? strlen(text) : 0;
    return text && length <= 63 && strspn(text, NAME_CHARACTERS) == length &&
           (!length || (isalnum((unsigned char)*text) && isalnum((unsigned char)text[length - 1])));
}

static bool is_key(const char *text)
{
    const char *slash = text ? strchr(text, '/') : NULL, *name = slash ? slash + 1 : text;
    return !is_empty(name) && is_value(name) &&
           (!slash || (slash > text && text + strspn(text, DOMAIN_CHARACTERS) == slash));
}

static bool check_expression(const json_t *expression, struct error *error)
{
    const char *operation = string_at(expression, "operator");
    bool takes_values = equal(operation, "In") || equal(operation, "NotIn");
    if (!is_key(string_at(expression, "key")))
        return error_set(error, "key: is not the name of a label");
    if (!takes_values && !equal(operation, "Exists") && !equal(operation, "DoesNotExist"))
        return error_set(error, "operator: must be In, NotIn, Exists or DoesNotExist");
    if (takes_values != (json_array_size(json_at(expression, "values")) > 0))
        return error_set(error, "values: %s takes %s", operation,
                         takes_values ? "at least one" : "none");
    each_element(value, json_at(expression, "values"))
        if (!is_value(json_string_value(value)))
            return error_set(error, "values[%zu]: is not the value of a label", value_index);
    return true;
}

bool selector_check(const json_t *selector, struct error *error)
{
    each_field(key, value, json_at(selector, "matchLabels"))
        if (!is_key(key) || !is_value(json_string_value(value)))
            return error_set(error, "matchLabels.%s: no label can have that name and value", key);
    each_element(expression, json_at(selector, "matchExpressions")) {
        struct error cause;
        if (!check_expression(expression, &cause))
            return error_set(error, "matchExpressions[%zu].%s", expression_index, cause.text);
    }
    return true;
}

static bool may_be_meant(struct span label, const json_t *value)
{
    const char *text = json_string_value(value);
    return label.data && (!is_value(text) || scan_is(label, text));
}

static bool expression_matches(const json_t *expression, struct span labels)
{
    const char *operation = string_at(expression, "operator"), *key = string_at(expression, "key");
    const json_t *values = json_at(expression, "values");
    struct span label = scan_at(labels, key ? key : "");
    if (equal(operation, "DoesNotExist"))
        return !label.data;
    if (equal(operation, "NotIn")) {
        each_element(value, values)
            if (is_value(json_string_value(value)) && may_be_meant(label, value))
                return false;
        return true;
    }
    if (!equal(operation, "In") || !json_array_size(values))
        return label.data;
    each_element(value, values)
        if (may_be_meant(label, value))
            return true;
    return false;
}

bool selector_matches(const json_t *selector, struct span labels)
{
    each_field(key, value, json_at(selector, "matchLabels"))
        if (!may_be_meant(scan_at(labels, key), value))
            return false;
    each_element(expression, json_at(selector, "matchExpressions"))
        if (!expression_matches(expression, labels))
            return false;
    return true;
}
