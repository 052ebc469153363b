#include "drover/base.h"

#include <stdio.h>

bool equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool starts_with(const char *text, const char *prefix)
{
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *text, const char *suffix)
{
    return text && strlen(text) >= strlen(suffix) &&
           equal(text + strlen(text) - strlen(suffix), suffix);
}

bool contains(const char *text, const char *part)
{
    return text && strstr(text, part);
}

bool is_empty(const char *text)
{
    return !text || !*text;
}

bool is_listed(const char *const *null_terminated, const char *text)
{
    for (const char *const *entry = null_terminated; entry && *entry; entry++)
        if (equal(*entry, text))
            return true;
    return false;
}

struct span span_of(const char *text)
{
    return (struct span){ text, text ? strlen(text) : 0 };
}

bool span_is(struct span span, const char *text)
{
    return span.data && span.length == strlen(text) && memcmp(span.data, text, span.length) == 0;
}

/* The length of the well-formed multi-byte character at `bytes`, or 0. */
static int utf8_length(const unsigned char *bytes)
{
    static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return 0;
    int length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    uint32_t point = bytes[0] & (0x7f >> length);
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return point < smallest[length] || point > 0x10ffff || surrogate ? 0 : length;
}

/* U+0080 to U+009F, which terminals obey, and the marks that break or reorder a line. */
static bool is_wide_control(const unsigned char *bytes)
{
    if (bytes[0] == 0xc2)
        return bytes[1] < 0xa0;
    return bytes[0] == 0xe2 && ((bytes[1] == 0x80 && bytes[2] >= 0xa8 && bytes[2] <= 0xae) ||
                                (bytes[1] == 0x81 && bytes[2] >= 0xa6 && bytes[2] <= 0xa9));
}

void make_printable(char *text)
{
    for (unsigned char *at = (unsigned char *)text; *at;) {
        int length = *at < 0x80 ? 1 : utf8_length(at);
        if (!length)
            *at = '?';
        else if (*at < ' ' || *at == 0x7f || is_wide_control(at))
            memset(at, ' ', length);
        at += length ? length : 1;
    }
}

bool error_set(struct error *error, const char *pattern, ...)
{
    va_list args;
    va_start(args, pattern);
    auto_free char *text = vformat(pattern, args); /* an argument may be error->text itself */
    va_end(args);
    snprintf(error->text, sizeof(error->text), "%s", text);
    make_printable(error->text);
    return false;
}

bool error_wrap(struct error *error, const char *pattern, ...)
{
    va_list args;
    va_start(args, pattern);
    auto_free char *context = vformat(pattern, args);
    va_end(args);
    return error_set(error, "%s: %s", context, error->text);
}

char *replace_all(const char *text, const char *part, const char *replacement)
{
    assert(*part);
    struct buffer result = { 0 };
    for (const char *found; (found = strstr(text, part)); text = found + strlen(part)) {
        buffer_add(&result, text, found - text);
        buffer_add_text(&result, replacement);
    }
    buffer_add_text(&result, text);
    return buffer_take(&result);
}
