#include <ctype.h>

#include "drover/scan.h"
#include "tests/fuzz/fuzz.h"

#define MOST_PLACES 4096
#define MOST_STEPS 4
#define DEEPEST 32

/* clang-format off */
static const char *const odd_values[] = {
    "null", "true", "false", "{}", "[]", "[null]", "[{}]", "[[]]", "[\"\"]", "{\"\":null}",
    "0", "1", "-1", "0.5", "1e308", "-1e308", "2147483647", "-2147483648", "4294967296",
    "9223372036854775807", "-9223372036854775808", "99999999999999999999",
    "\"\"", "\"0\"", "\"-1\"", "\"9223372036854775807\"", "\"-9223372036854775808\"", "\"nan\"",
    "\"x\"", "\":\"", "\"/\"", "\".\"", "\"-\"", "\"a b\\r\\nc\"", "\"\\u0000\"", "\"%s%n\"",
    "\"\xff\"", "\"\\u00e9\\ud83d\\ude00\"", "\"9999-12-31T23:59:59Z\"", "\"0001-01-01T00:00:00Z\"",
    "",
};
/* clang-format on */

struct places {
    struct span items[MOST_PLACES];
    size_t count;
};

static void add_place(struct places *places, struct span place)
{
    if (places->count < MOST_PLACES)
        places->items[places->count++] = place;
}

static void find_values(struct places *places, struct span value, int depth)
{
    add_place(places, value);
    struct span rest = value, key, inner;
    while (depth < DEEPEST && (*value.data == '{' ? scan_next_field(&rest, &key, &inner)
                                                  : scan_next_element(&rest, &inner)))
        find_values(places, inner, depth + 1);
}

static void find_words(struct places *places, struct span text)
{
    for (struct span rest = text; rest.length;)
        add_place(places, take_until(&rest, "\n"));
    for (size_t at = 0, end; at < text.length; at = end + 1) {
        for (end = at; end < text.length && isalnum((unsigned char)text.data[end]);)
            end++;
        if (end > at)
            add_place(places, (struct span){ text.data + at, end - at });
    }
}

static void add(struct buffer *buffer, struct span bytes)
{
    if (bytes.length)
        buffer_add(buffer, bytes.data, bytes.length);
}

/* Whatever indents these pays for depth times width. */
static void add_nest(struct buffer *buffer, unsigned depth, unsigned width)
{
    buffer_add_text(buffer, "{\"x\":[");
    for (unsigned i = 0; i < depth; i++)
        buffer_add_text(buffer, "[");
    for (unsigned i = 0; i < width; i++)
        buffer_add_text(buffer, i ? ",0" : "0");
    for (unsigned i = 0; i < depth; i++)
        buffer_add_text(buffer, "]");
    buffer_add_text(buffer, "]}");
}

static void add_wide_map(struct buffer *buffer, struct span value, unsigned width)
{
    buffer_add_text(buffer, "{");
    for (unsigned i = 0; i < width && buffer->length < 200 << 10; i++)
        buffer_printf(buffer, "%s\"k%u\":%.*s", i ? "," : "", i, (int)value.length, value.data);
    buffer_add_text(buffer, "}");
}

static struct buffer damage_once(struct span text, struct span *script)
{
    static struct places places;
    unsigned choice = take_number(script, 1);
    places.count = 0;
    if (text.length && choice < 192 && (*text.data == '{' || *text.data == '['))
        find_values(&places, text, 0);
    else
        find_words(&places, text);
    add_place(&places, text);
    struct span place = places.items[take_number(script, 2) % places.count];
    unsigned detail = take_number(script, 1);

    struct buffer result = { 0 };
    struct span after = text;
    buffer_add_text(&result, "");
    add(&result, take_bytes(&after, place.data - text.data));
    take_bytes(&after, place.length);
    switch (choice % 16) {
    case 0: /* any bytes in place of it all */
        buffer_drop_front(&result, result.length);
        add(&result, take_bytes(script, SIZE_MAX));
        return result;
    case 1:
        return result;
    case 2:
        add(&result, take_bytes(script, detail % 32));
        break;
    case 3:
        add(&result, places.items[detail * places.count / 256]);
        break;
    case 4: /* far more items than a cluster has members */
        for (unsigned i = 0; i <= detail && result.length < text.length + (1 << 16); i++) {
            buffer_add_text(&result, i ? "," : "");
            add(&result, place);
        }
        break;
    case 5: /* a long text, which is cut within a character at one offset or another */
        buffer_add_text(&result, detail % 2 ? "\"x" : "\"");
        for (unsigned i = 0; i < 2 * detail; i++)
            buffer_add_text(&result, "\u00e9");
        buffer_add_text(&result, "\"");
        break;
    case 6:
        add_nest(&result, detail % 2 ? detail * 8 : detail % 24, take_number(script, 2));
        break;
    case 7:
        add_wide_map(&result, place, take_number(script, 2) % 10000);
        break;
    case 8:
        buffer_printf(&result, "\"%0*d\"", (int)detail << 10, 0);
        break;
    default:
        buffer_add_text(&result, odd_values[detail % ARRAY_LEN(odd_values)]);
    }
    add(&result, after);
    return result;
}

struct buffer damage(struct span text, struct span script, bool terminated)
{
    struct buffer result = { 0 };
    buffer_add_text(&result, "");
    add(&result, text);
    for (int steps = 1 + (int)(take_number(&script, 1) % MOST_STEPS); steps-- && script.length;) {
        struct buffer next = damage_once((struct span){ result.data, result.length }, &script);
        buffer_free(&result);
        result = next;
    }
    result.capacity = MAX(1, result.length + terminated);
    result.data = xrealloc(result.data, result.capacity);
    return result;
}
