#include "tests/unit/unit.h"

/* Compares text, since assert_json relies on what is under test here. */
static void assert_made(json_t *stolen, const char *expected)
{
    json_auto_t *value = stolen;
    auto_free char *text = json_text(value);
    assert_string_equal(text, expected);
}

static void templates_give_each_type(void **state)
{
    assert_made(
        json_make("{a: 1, b: -2, c: true, d: false, e: null, f: [], g: {}, h: x y}"),
        "{\"a\":1,\"b\":-2,\"c\":true,\"d\":false,\"e\":null,\"f\":[],\"g\":{},\"h\":\"x y\"}");
    assert_made(json_make("[%d, %ld, %zu, %s-%d, 100%%]", -1, 1L << 40, (size_t)3, "a", 4),
                "[-1,1099511627776,3,\"a-4\",\"100%\"]");
    assert_made(json_make("['1', 'true', '', 'a, b: [%d]', '%d', 1.5]", 1, 2),
                "[\"1\",\"true\",\"\",\"a, b: [1]\",\"2\",\"1.5\"]");
}

static void arguments_are_never_syntax(void **state)
{
    assert_made(json_make("{%s: %s, b: %s, c: %s}", "k: 1, j", "}, x: '%s", "12", "true"),
                "{\"k: 1, j\":\"}, x: '%s\",\"b\":\"12\",\"c\":\"true\"}");
}

static void null_arguments_are_left_out(void **state)
{
    const char *volatile none = NULL;
    assert_made(json_make("{a: %s, b: %p, c: [%s, %p, 1]}", none, NULL, none, json_true()),
                "{\"c\":[true,1]}");
}

static void blanks_around_a_value_mean_nothing(void **state)
{
    const char *volatile none = NULL;
    assert_made(json_make("{ a : 1 , b: true\n, c: %s , d: [ %d , %p ], e: ' x ' , f: %s-y }", none,
                          2, json_null(), "x"),
                "{\"a\":1,\"b\":true,\"d\":[2,null],\"e\":\" x \",\"f\":\"x-y\"}");
}

static void bad_utf8_does_not_vanish(void **state)
{
    assert_made(json_make("{a: %s, %s: 1}", "x\xff", "k\xff"), "{\"a\":\"x?\",\"k?\":1}");
}

static void paths_read_and_write(void **state)
{
    json_auto_t *root = json_make("{a: 1, list: [{name: x}, 2, y]}");
    json_put(root, json_true(), "a", "b", "c");
    json_put(root, NULL, "absent", "key");
    assert_true(true_at(root, "a", "b", "c"));
    assert_null(json_at(root, "absent"));
    assert_null(string_at(root, "list", "name"));
    assert_non_null(json_find(json_at(root, "list"), "name", "x"));
    assert_null(json_find(json_at(root, "list"), "other", NULL));
    assert_true(json_has_string(json_at(root, "list"), "y"));
    assert_false(json_has_string(json_at(root, "list"), NULL));
}

static void parse_errors_quote_nothing(void **state)
{
    struct error error;
    assert_null(json_parse(span_of("{\"token\": hunter2}"), &error));
    assert_false(contains(error.text, "hunter"));
    assert_null(json_parse((struct span){ 0 }, NULL));
}

static uint64_t digest_of(json_t *stolen)
{
    json_auto_t *value = stolen;
    return json_digest(value);
}

static void digests_are_pinned_and_ignore_key_order(void **state)
{
    assert_int_equal(digest_of(json_make("{a: [1, x, true], b: {}}")), 0xeaab832896b6ea27);
    assert_int_equal(digest_of(json_make("{b: {}, a: [1, x, true]}")), 0xeaab832896b6ea27);
    assert_int_not_equal(digest_of(json_make("{a: 1, b: 2}")),
                         digest_of(json_make("{a: 2, b: 1}")));
    assert_int_not_equal(digest_of(json_make("[1, 2]")), digest_of(json_make("[2, 1]")));
    assert_int_not_equal(digest_of(json_make("1")), digest_of(json_make("'1'")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(templates_give_each_type),
        cmocka_unit_test(arguments_are_never_syntax),
        cmocka_unit_test(null_arguments_are_left_out),
        cmocka_unit_test(blanks_around_a_value_mean_nothing),
        cmocka_unit_test(bad_utf8_does_not_vanish),
        cmocka_unit_test(paths_read_and_write),
        cmocka_unit_test(parse_errors_quote_nothing),
        cmocka_unit_test(digests_are_pinned_and_ignore_key_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
