#include "drover/json.h"

#include <inttypes.h>
#include <stdio.h>

#include "drover/encoding.h"

struct reader {
    const char *pattern, *at;
    va_list args;
};

static void expect(const struct reader *r, bool condition)
{
    if (condition)
        return;
    fprintf(stderr, "json_make: bad template or argument at %td: %s\n", r->at - r->pattern,
            r->pattern);
    abort();
}

static void skip_blanks(struct reader *r)
{
    while (*r->at == ' ' || *r->at == '\n')
        r->at++;
}

static bool take(struct reader *r, char wanted)
{
    skip_blanks(r);
    if (*r->at != wanted)
        return false;
    r->at++;
    return true;
}

static bool take_number(struct reader *r, int64_t *number)
{
    bool is_int = starts_with(r->at, "%d");
    if (!is_int && !starts_with(r->at, "%ld") && !starts_with(r->at, "%zu"))
        return false;
    *number = is_int ? va_arg(r->args, int) : va_arg(r->args, long);
    r->at += is_int ? 2 : 3;
    return true;
}

/* Adds the template up to `end`, with its placeholders filled. */
static void interpolate(struct reader *r, const char *end, struct buffer *text)
{
    while (r->at < end) {
        int64_t number;
        if (*r->at != '%') {
            const char *next = memchr(r->at, '%', end - r->at);
            buffer_add(text, r->at, (next ? next : end) - r->at);
            r->at = next ? next : end;
        } else if (take_number(r, &number)) {
            buffer_printf(text, "%" PRId64, number);
        } else {
            expect(r, r->at[1] == 's' || r->at[1] == '%');
            const char *part = r->at[1] == 's' ? va_arg(r->args, const char *) : "%";
            buffer_add_text(text, part ? part : "");
            r->at += 2;
        }
    }
}

/* The template up to one of `stops`, without the blanks before it. */
static struct span next_word(const struct reader *r, const char *stops)
{
    struct span word = { r->at, strcspn(r->at, stops) };
    while (word.length && strchr(" \n", word.data[word.length - 1]))
        word.length--;
    return word;
}

static bool is_literal(struct span word)
{
    return word.length && *word.data != '\'' && !memchr(word.data, '%', word.length);
}

static void read_text(struct reader *r, const char *stops, struct buffer *text)
{
    bool quoted = take(r, '\'');
    interpolate(r, r->at + (quoted ? strcspn(r->at, "'") : next_word(r, stops).length), text);
    expect(r, quoted ? take(r, '\'') : text->data != NULL);
}

/* Text from a database or a log need not be UTF-8, and must not vanish or abort. */
static json_t *lenient_string(const char *text)
{
    json_t *string = json_string(text);
    if (string || !text)
        return string;
    auto_free char *printable = xstrdup(text);
    make_printable(printable);
    return json_string(printable);
}

static void set_leniently(json_t *object, const char *key, json_t *stolen)
{
    if (json_object_set(object, key, stolen) != 0) {
        json_auto_t *printable = lenient_string(key);
        json_object_set(object, json_string_value(printable), stolen);
    }
    json_decref(stolen);
}

static json_t *read_scalar(struct reader *r)
{
    struct span word = next_word(r, ",]}");
    int64_t number;
    if (span_is(word, "%p") || span_is(word, "%s")) {
        r->at += word.length;
        if (word.data[1] == 'p')
            return va_arg(r->args, json_t *);
        return lenient_string(va_arg(r->args, const char *));
    }
    if ((span_is(word, "%d") || span_is(word, "%ld") || span_is(word, "%zu")) &&
        take_number(r, &number))
        return json_integer(number);

    bool literal = is_literal(word);
    if (literal && (*word.data < '0' || *word.data > '9') && !strchr("-+tfn", *word.data)) {
        r->at += word.length;
        return json_stringn(word.data, word.length);
    }
    auto_buffer text = { 0 };
    read_text(r, ",]}", &text);
    if (literal && parse_int64(text.data, &number))
        return json_integer(number);
    if (span_is(word, "true") || span_is(word, "false"))
        return json_boolean(*word.data == 't');
    return span_is(word, "null") ? json_null() : lenient_string(buffer_text(&text));
}

static json_t *read_value(struct reader *r);

static void read_field(struct reader *r, json_t *object)
{
    skip_blanks(r);
    struct span word = next_word(r, ":");
    auto_buffer key = { 0 };
    if (is_literal(word))
        r->at += word.length;
    else
        read_text(r, ":", &key);
    expect(r, take(r, ':'));
    json_t *value = read_value(r);
    if (value && is_literal(word))
        json_object_setn_new_nocheck(object, word.data, word.length, value);
    else if (value)
        set_leniently(object, buffer_text(&key), value);
}

static json_t *read_value(struct reader *r)
{
    bool is_object = take(r, '{');
    if (!is_object && !take(r, '['))
        return read_scalar(r);

    json_t *container = is_object ? json_object() : json_array();
    for (bool first = true; !take(r, is_object ? '}' : ']'); first = false) {
        expect(r, first || take(r, ','));
        json_t *element = is_object ? NULL : read_value(r);
        if (is_object)
            read_field(r, container);
        else if (element)
            json_array_append_new(container, element);
    }
    return container;
}

json_t *json_make(const char *pattern, ...)
{
    struct reader r = { .pattern = pattern, .at = pattern };
    va_start(r.args, pattern);
    json_t *value = read_value(&r);
    va_end(r.args);
    expect(&r, take(&r, '\0'));
    return value ? value : json_null();
}
