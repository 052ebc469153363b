#include "common/data/yaml_internal.h"

#include "drover/scan.h"

#define BOM "\xef\xbb\xbf"

/* Files that were joined with `cat` have a BOM each. */
static void drop_boms(struct span text, struct buffer *out)
{
    const char *end = text.data + text.length;
    for (const char *line = text.data; line < end;) {
        if (end - line >= 3 && memcmp(line, BOM, 3) == 0)
            line += 3;
        const char *newline = memchr(line, '\n', end - line);
        const char *next = newline ? newline + 1 : end;
        buffer_add(out, line, next - line);
        line = next;
    }
}

static unsigned read_hex4(const char *text)
{
    char digits[5] = { text[0], text[1], text[2], text[3] };
    return (unsigned)strtoul(digits, NULL, 16);
}

/* YAML has no surrogate pairs, and refuses or folds some characters that JSON takes as they are. */
static void add_json_value(struct span json, struct buffer *out)
{
    for (size_t i = 0; i < json.length;) {
        const char *at = json.data + i;
        const unsigned char *bytes = (const unsigned char *)at;
        size_t length = *at == '\\' ? 2 : 1;
        if (*at == '\\' && at[1] == 'u' && (read_hex4(at + 2) & 0xfc00) == 0xd800) {
            unsigned high = read_hex4(at + 2) & 0x3ff, low = read_hex4(at + 8) & 0x3ff;
            buffer_printf(out, "\\U%08x", 0x10000 + (high << 10 | low));
            length = 12;
        } else if (*bytes == 0x7f || *bytes == 0xc2) {
            length = *bytes == 0xc2 ? 2 : 1;
            buffer_printf(out, "\\x%02x", bytes[length - 1]);
        } else if (*bytes == 0xe2 || *bytes == 0xef) {
            buffer_printf(out, "\\u%04x",
                          (bytes[0] & 0xf) << 12 | (bytes[1] & 0x3f) << 6 | (bytes[2] & 0x3f));
            length = 3;
        } else {
            buffer_add(out, *at == '\t' ? " " : at, length);
        }
        i += length;
    }
}

/* Turns a run of JSON objects, as jq prints them, into documents. False for any other text. */
static bool convert_json(const struct buffer *text, struct buffer *out)
{
    const char *at = buffer_text(text), *end = at + text->length;
    for (;;) {
        for (; at < end && *at && strchr(" \t\r\n", *at); at++)
            if (*at == '\n')
                buffer_add_text(out, "\n");
        if (at == end || *at != '{')
            return at == end;
        struct span object = { at, scan_value((struct span){ at, end - at }) };
        json_auto_t *valid = json_parse(object, NULL);
        if (!valid)
            return false;
        bool at_line_start = !out->length || out->data[out->length - 1] == '\n';
        buffer_add_text(out, at_line_start ? "--- " : "\n--- ");
        add_json_value(object, out);
        at += object.length;
    }
}

void yaml_prepare(struct span text, struct buffer *prepared)
{
    if (!text.length)
        return;
    auto_buffer clean = { 0 }, converted = { 0 };
    drop_boms(text, &clean);
    const struct buffer *result = convert_json(&clean, &converted) ? &converted : &clean;
    buffer_add(prepared, buffer_text(result), result->length);
}
