#include "worker/engines/ytsaurus/yson.h"

#define INDENT 2

static void write_value(struct buffer *out, const json_t *value, int depth);

/* Octal, because a hexadecimal escape would swallow a digit that follows it. */
static void write_string(struct buffer *out, struct span text)
{
    buffer_add_text(out, "\"");
    for (size_t i = 0; i < text.length; i++) {
        unsigned char byte = text.data[i];
        if (byte < ' ' || byte > '~')
            buffer_printf(out, "\\%03o", byte);
        else
            buffer_printf(out, "%s%c", byte == '"' || byte == '\\' ? "\\" : "", byte);
    }
    buffer_add_text(out, "\"");
}

/* Without a point or an exponent it would be read as an integer. */
static void write_double(struct buffer *out, double number)
{
    auto_free char *brief = format("%.15g", number), *exact = format("%.17g", number);
    const char *text = strtod(brief, NULL) == number ? brief : exact;
    buffer_printf(out, "%s%s", text, strpbrk(text, ".e") ? "" : ".0");
}

static void start_line(struct buffer *out, int depth)
{
    buffer_printf(out, "\n%*s", depth * INDENT, "");
}

static void write_map(struct buffer *out, const json_t *map, int depth)
{
    auto_free const char **keys = json_sorted_keys(map, strcmp);
    size_t count = json_object_size(map);

    buffer_add_text(out, "{");
    for (size_t i = 0; i < count; i++) {
        start_line(out, depth + 1);
        write_string(out, span_of(keys[i]));
        buffer_add_text(out, " = ");
        write_value(out, json_object_get(map, keys[i]), depth + 1);
        buffer_add_text(out, ";");
    }
    if (count)
        start_line(out, depth);
    buffer_add_text(out, "}");
}

static void write_list(struct buffer *out, const json_t *list, int depth)
{
    buffer_add_text(out, "[");
    each_element(item, list) {
        start_line(out, depth + 1);
        write_value(out, item, depth + 1);
        buffer_add_text(out, ";");
    }
    if (json_array_size(list))
        start_line(out, depth);
    buffer_add_text(out, "]");
}

static void write_value(struct buffer *out, const json_t *value, int depth)
{
    if (json_is_object(value))
        write_map(out, value, depth);
    else if (json_is_array(value))
        write_list(out, value, depth);
    else if (json_is_string(value))
        write_string(out, (struct span){ json_string_value(value), json_string_length(value) });
    else if (json_is_integer(value))
        buffer_printf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        write_double(out, json_real_value(value));
    else if (json_is_boolean(value))
        buffer_add_text(out, json_is_true(value) ? "%true" : "%false");
    else
        buffer_add_text(out, "#");
}

char *yson_text(const json_t *value)
{
    struct buffer out = { 0 };
    write_value(&out, value, 0);
    return buffer_take(&out);
}
