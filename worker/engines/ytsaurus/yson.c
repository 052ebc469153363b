/*
 * Text YSON, the format of YTsaurus's configuration. Every key and string is quoted, and what is
 * not printable ASCII is escaped, so text can neither end its string nor start a line.
 */
#include "worker/engines/ytsaurus/ytsaurus.h"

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

/* A map, with its keys sorted, or a list: one item a line. */
static void write_items(struct buffer *out, const json_t *items, int depth)
{
    bool is_map = json_is_object(items);
    auto_free const char **keys = is_map ? json_sorted_keys(items, strcmp) : NULL;
    size_t count = is_map ? json_object_size(items) : json_array_size(items);
    buffer_add_text(out, is_map ? "{" : "[");
    for (size_t i = 0; i < count; i++) {
        buffer_printf(out, "\n%*s", (depth + 1) * INDENT, "");
        if (is_map) {
            write_string(out, span_of(keys[i]));
            buffer_add_text(out, " = ");
        }
        write_value(out, is_map ? json_at(items, keys[i]) : json_array_get(items, i), depth + 1);
        buffer_add_text(out, ";");
    }
    if (count)
        buffer_printf(out, "\n%*s", depth * INDENT, "");
    buffer_add_text(out, is_map ? "}" : "]");
}

static void write_value(struct buffer *out, const json_t *value, int depth)
{
    if (json_is_object(value) || json_is_array(value))
        write_items(out, value, depth);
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

const char *yt_yson(json_t *value)
{
    struct buffer out = { 0 };
    write_value(&out, keep(value), 0);
    return keep_text(buffer_take(&out));
}
