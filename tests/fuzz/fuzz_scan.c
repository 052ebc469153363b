/* The scanner stays within any bytes, and reads sound JSON as jansson does. */
#include "drover/scan.h"
#include "tests/fuzz/fuzz.h"

#define DEEPEST 24

static void wander(struct span text, int depth)
{
    assert(scan_value(text) <= text.length);
    free(scan_string(text));
    scan_integer(text);
    if (depth == DEEPEST)
        return;
    struct span rest = text, key, value;
    while (scan_next_field(&rest, &key, &value)) {
        assert(lies_within(key, text) && lies_within(value, text));
        wander(value, depth + 1);
    }
    for (rest = text; scan_next_element(&rest, &value);) {
        assert(lies_within(value, text));
        wander(value, depth + 1);
    }
}

static void compare(struct span text, const json_t *expected, int depth)
{
    auto_free char *string = scan_string(text);
    json_auto_t *parsed = parse_strictly(text);
    assert(json_equal(parsed, expected) && equal(string, json_string_value(expected)));
    if (json_is_integer(expected))
        assert(scan_integer(text) == json_integer_value(expected));
    if (depth == DEEPEST)
        return;
    struct span rest = text, key, value;
    each_field(name, field, expected) {
        bool found = scan_next_field(&rest, &key, &value);
        assert(found && (span_is(key, name) || memchr(key.data, '\\', key.length)));
        compare(value, field, depth + 1);
    }
    each_element(element, expected) {
        bool found = scan_next_element(&rest, &value);
        assert(found);
        compare(value, element, depth + 1);
    }
    bool has_more = json_is_object(expected) ? scan_next_field(&rest, &key, &value)
                                             : scan_next_element(&rest, &value);
    assert(!has_more);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span text = INPUT(data, size);
    wander(text, 0);
    auto_free char *stripped = scan_without_managed_fields(text);
    json_auto_t *expected = parse_strictly(text);
    if (!expected)
        return 0;

    while (strchr(" \t\r\n", *text.data))
        take_bytes(&text, 1);
    compare((struct span){ text.data, scan_value(text) }, expected, 0);
    if (!memmem(data, size, "\\u", 2)) { /* the scanner does not unescape keys */
        json_auto_t *without = parse_strictly(span_of(stripped));
        json_object_del(json_at(expected, "metadata"), "managedFields");
        assert(json_equal(without, expected));
    }
    return 0;
}
