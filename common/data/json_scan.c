#include "drover/scan.h"

#include "drover/encoding.h"
#include "drover/json.h"

static bool is_blank(char c)
{
    return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

static void advance(struct span *text, size_t count)
{
    text->data += count;
    text->length -= count;
}

/* Skips blanks and returns the next character, or NUL at the end. */
static char peek(struct span *text)
{
    while (text->length && is_blank(*text->data))
        advance(text, 1);
    if (!text->length)
        return '\0';
    return *text->data;
}

/* Most strings are a few bytes long, and for those a call costs more than the search. */
static inline const char *find_quote(const char *at, const char *end)
{
    for (const char *near = at + MIN(end - at, 12); at < near; at++)
        if (*at == '"')
            return at;
    return memchr(at, '"', end - at);
}

/* The place after the string that opens at `quote`, or NULL if it does not close. */
static const char *skip_string(const char *quote, const char *end)
{
    for (const char *at = quote + 1; (at = find_quote(at, end)); at++) {
        const char *slashes = at;
        while (slashes[-1] == '\\')
            slashes--;
        if ((at - slashes) % 2 == 0)
            return at + 1;
    }
    return NULL;
}

size_t scan_value(struct span text)
{
    if (!text.length)
        return 0;
    const char *at = text.data, *end = text.data + text.length;
    if (*at != '"' && *at != '{' && *at != '[') {
        while (at < end && !is_blank(*at) && *at != ',' && *at != '}' && *at != ']')
            at++;
        return at - text.data;
    }
    size_t depth = 0;
    do {
        if (*at == '"') {
            at = skip_string(at, end);
            if (!at)
                return 0;
            continue;
        }
        if (*at == '{' || *at == '[')
            depth++;
        else if (*at == '}' || *at == ']')
            depth--;
        at++;
    } while (depth && at < end);
    return depth ? 0 : (size_t)(at - text.data);
}

/* Takes the value after one of two leading characters. */
static bool take_value(struct span *rest, char opener, char separator, struct span *value)
{
    char next = peek(rest);
    if (next != opener && next != separator)
        return false;
    advance(rest, 1);
    peek(rest);
    *value = (struct span){ rest->data, scan_value(*rest) };
    advance(rest, value->length);
    return value->length > 0;
}

bool scan_next_field(struct span *rest, struct span *key, struct span *value)
{
    if (!take_value(rest, '{', ',', key) || *key->data != '"')
        return false;
    *key = (struct span){ key->data + 1, key->length - 2 };
    return take_value(rest, ':', ':', value);
}

bool scan_next_element(struct span *rest, struct span *value)
{
    return take_value(rest, '[', ',', value);
}

/* From the value of that key to the end of the text: the value itself need not be measured. */
static struct span enter(struct span rest, const char *name)
{
    for (struct span key, value; take_value(&rest, '{', ',', &key) && *key.data == '"';) {
        if (span_is((struct span){ key.data + 1, key.length - 2 }, name) && peek(&rest) == ':') {
            advance(&rest, 1);
            peek(&rest);
            return rest;
        }
        if (!take_value(&rest, ':', ':', &value))
            break;
    }
    return (struct span){ 0 };
}

struct span scan_open(struct span text, const char *const *keys)
{
    for (; *keys; keys++)
        text = enter(text, *keys);
    return text;
}

struct span scan_walk(struct span text, const char *const *keys)
{
    if (!*keys)
        return text;
    text = scan_open(text, keys);
    text.length = scan_value(text);
    return text.length ? text : (struct span){ 0 };
}

static struct span unquote(struct span value)
{
    bool quoted = value.data && value.length >= 2 && *value.data == '"';
    return quoted ? (struct span){ value.data + 1, value.length - 2 } : (struct span){ 0 };
}

bool scan_is(struct span value, const char *string)
{
    return span_is(unquote(value), string);
}

char *scan_string(struct span value)
{
    struct span inside = unquote(value);
    if (!inside.data)
        return NULL;
    if (!memchr(inside.data, '\\', inside.length))
        return xstrndup(inside.data, inside.length);
    json_auto_t *string =
        json_loadb(value.data, value.length, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    return xstrdup(json_string_value(string));
}

int64_t scan_integer(struct span value)
{
    struct span digits = unquote(value).data ? unquote(value) : value;
    char text[24] = { 0 };
    int64_t number = 0;
    if (digits.length && digits.length < sizeof(text))
        parse_int64(memcpy(text, digits.data, digits.length), &number);
    return number;
}

char *scan_without_managed_fields(struct span object)
{
    struct span rest = scan_into(object, "metadata"), key, value;
    for (const char *from = rest.data; scan_next_field(&rest, &key, &value); from = rest.data) {
        if (!span_is(key, "managedFields"))
            continue;
        if (*from == '{') { /* the first field gives up the comma after it, not the brace */
            from++;
            if (peek(&rest) == ',')
                advance(&rest, 1);
        }
        struct buffer copy = { 0 };
        buffer_add(&copy, object.data, from - object.data);
        buffer_add(&copy, rest.data, object.data + object.length - rest.data);
        return buffer_take(&copy);
    }
    return xstrndup(object.data, object.length);
}

struct span scan_condition(struct span status, const char *type)
{
    for (struct span rest = scan_at(status, "conditions"), one; scan_next_element(&rest, &one);)
        if (scan_is(scan_at(one, "type"), type))
            return one;
    return (struct span){ 0 };
}
