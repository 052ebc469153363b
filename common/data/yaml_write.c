/* Readers differ on what unquoted text means, so text goes unquoted only where all agree. */
#include "drover/yaml.h"

#include <ctype.h>
#include <strings.h>

#define INDENT 2
#define LONGEST_SIMPLE_KEY 1000 /* YAML allows 1024 characters before the colon */

/* The length of the character at `text` if it can appear only as an escape, else 0. */
static int escaped_length(const char *text, unsigned *point)
{
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < ' ' || bytes[0] == 0x7f) {
        *point = bytes[0];
        return 1;
    }
    if (bytes[0] == 0xc2 && bytes[1] <= 0xa0) {
        *point = bytes[1];
        return 2;
    }
    if ((bytes[0] & 0xf0) != 0xe0)
        return 0;
    *point = (bytes[0] & 0xf) << 12 | (bytes[1] & 0x3f) << 6 | (bytes[2] & 0x3f);
    return *point == 0x2028 || *point == 0x2029 || *point == 0xfeff || *point >= 0xfffe ? 3 : 0;
}

static bool only_prints(struct span text, const char *exceptions)
{
    unsigned point;
    for (size_t i = 0; i < text.length; i++)
        if (!text.data[i] ||
            (escaped_length(text.data + i, &point) && !strchr(exceptions, text.data[i])))
            return false;
    return true;
}

static bool can_be_plain(struct span span)
{
    static const char *const words[] = {
        "y", "n", "yes", "no", "on", "off", "true", "false", "null"
    };
    const char *text = span.data;
    if (!span.length || !only_prints(span, "") || contains(text, ": ") || contains(text, " #") ||
        strchr(": ", text[span.length - 1]))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(words); i++)
        if (strcasecmp(text, words[i]) == 0)
            return false;
    if (isdigit((unsigned char)*text)) /* "10Gi" has a letter that no number or date has */
        return text[strspn(text, "0123456789abcdefABCDEFxXoOtTzZ_.,:+- ")];
    const char *first = starts_with(text, "--") ? text + 2 : text;
    return isalpha((unsigned char)*first) || *text == '/' || *text == '$';
}

static bool can_be_literal(struct span text)
{
    return contains(text.data, "\n") && only_prints(text, "\n\t") && !strchr(" \t\n", *text.data) &&
           !contains(text.data, " \n") && !ends_with(text.data, " ") &&
           !ends_with(text.data, "\n\n");
}

static void write_line_text(struct buffer *out, struct span text)
{
    if (can_be_plain(text)) {
        buffer_add(out, text.data, text.length);
        return;
    }
    buffer_add_text(out, "\"");
    for (const char *at = text.data; at < text.data + text.length;) {
        unsigned point = 0;
        int length = escaped_length(at, &point);
        if (*at == '\n' || *at == '\t')
            buffer_add_text(out, *at == '\n' ? "\\n" : "\\t");
        else if (length)
            buffer_printf(out, "\\u%04x", point);
        else
            buffer_printf(out, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
        at += MAX(length, 1);
    }
    buffer_add_text(out, "\"");
}

static void write_literal(struct buffer *out, const char *text, int indent)
{
    buffer_add_text(out, ends_with(text, "\n") ? "|" : "|-");
    for (const char *line = text; *line;) {
        int length = (int)strcspn(line, "\n");
        buffer_printf(out, "\n%*s%.*s", length ? indent : 0, "", length, line);
        line += length + (line[length] == '\n');
    }
}

/* The fewest digits that read back equal, with the point that YAML 1.1 needs. */
static void write_real(struct buffer *out, double number)
{
    for (int precision = 15;; precision++) {
        auto_free char *digits = format("%.*g", precision, number);
        if (strtod(digits, NULL) != number)
            continue;
        int mantissa = (int)strcspn(digits, "e");
        buffer_printf(out, "%.*s%s%s", mantissa, digits, contains(digits, ".") ? "" : ".0",
                      digits + mantissa);
        return;
    }
}

/* Scalars, and empty maps and lists. */
static void write_leaf(struct buffer *out, const json_t *value, int indent)
{
    struct span text = { json_string_value(value), json_string_length(value) };
    if (text.data && can_be_literal(text)) {
        write_literal(out, text.data, MAX(indent, INDENT));
    } else if (text.data) {
        write_line_text(out, text);
    } else if (json_is_real(value)) {
        write_real(out, json_real_value(value));
    } else {
        auto_free char *json = json_text(value);
        buffer_add_text(out, json);
    }
    buffer_add_text(out, "\n");
}

static void write_value(struct buffer *out, const json_t *value, int indent);

static void write_field(struct buffer *out, const char *key, const json_t *value, int indent)
{
    auto_buffer spelled = { 0 };
    write_line_text(&spelled, span_of(key));
    if (spelled.length > LONGEST_SIMPLE_KEY)
        buffer_printf(out, "? %s\n%*s:", spelled.data, indent, "");
    else
        buffer_printf(out, "%s:", spelled.data);

    /* As kubectl does, a list's dashes line up with its key. */
    int inner = json_array_size(value) ? indent : indent + INDENT;
    if (json_array_size(value) || json_object_size(value))
        buffer_printf(out, "\n%*s", inner, "");
    else
        buffer_add_text(out, " ");
    write_value(out, value, inner);
}

/* The first line continues the current one; the others start at `indent`. */
static void write_value(struct buffer *out, const json_t *value, int indent)
{
    size_t written = 0;
    each_field(key, field, value) {
        buffer_printf(out, "%*s", written++ ? indent : 0, "");
        write_field(out, key, field, indent);
    }
    each_element(element, value) {
        buffer_printf(out, "%*s- ", written++ ? indent : 0, "");
        write_value(out, element, indent + INDENT);
    }
    if (!written)
        write_leaf(out, value, indent);
}

char *yaml_text(const json_t *value)
{
    struct buffer out = { 0 };
    write_value(&out, value, 0);
    return buffer_take(&out);
}
