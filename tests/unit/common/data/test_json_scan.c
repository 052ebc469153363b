#include "tests/unit/unit.h"

#include "drover/scan.h"

static const char object[] = "{ \"a\" : \"}\\\"\\\\\" , \"k\\u0000\":100000000000000000000,\n"
                             "\"metadata\":{\"managedFields\":[{\"f\":\"]\"}],\"n\":\"12\"},"
                             "\"list\":[ 1 ,[2,3],{},\"x\\n\" ]}";

static void values_are_found_by_path(void **state)
{
    struct span text = span_of(object);
    assert_int_equal(scan_value(text), text.length);
    auto_free char *tricky = scan_string(scan_at(text, "a"));
    assert_string_equal(tricky, "}\"\\");
    assert_int_equal(scan_integer(scan_at(text, "metadata", "n")), 12);
    assert_true(scan_is(scan_at(text, "metadata", "n"), "12"));
    assert_int_equal(scan_integer(scan_at(text, "k\\u0000")), 0);
    assert_null(scan_at(text, "n").data);
    assert_null(scan_at(text, "list", "a").data);
    assert_null(scan_string(scan_at(text, "list")));
}

static void elements_come_in_order(void **state)
{
    struct span rest = scan_at(span_of(object), "list"), value;
    const char *const expected[] = { "1", "[2,3]", "{}", "\"x\\n\"" };
    for (size_t i = 0; i < ARRAY_LEN(expected); i++)
        assert_true(scan_next_element(&rest, &value) && span_is(value, expected[i]));
    assert_false(scan_next_element(&rest, &value));
}

static void managed_fields_are_cut_from_any_place(void **state)
{
    const char *const cases[][2] = {
        { "{\"metadata\":{\"managedFields\":[1]}}", "{\"metadata\":{}}" },
        { "{\"metadata\":{\"managedFields\":[1] ,\"a\":1}}", "{\"metadata\":{\"a\":1}}" },
        { "{\"metadata\":{\"a\":1,\"managedFields\":[],\"b\":2}}",
          "{\"metadata\":{\"a\":1,\"b\":2}}" },
        { "{\"metadata\":{\"a\":1,\"managedFields\":null}}", "{\"metadata\":{\"a\":1}}" },
        { "{\"spec\":{\"managedFields\":1}}", "{\"spec\":{\"managedFields\":1}}" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        auto_free char *cut = scan_without_managed_fields(span_of(cases[i][0]));
        assert_string_equal(cut, cases[i][1]);
    }
}

/* Each copy has its exact size, so that the sanitizer sees any read beyond it. */
static void cut_or_damaged_text_stays_in_bounds(void **state)
{
    size_t whole = strlen(object);
    for (size_t length = 1; length < whole; length++) {
        auto_free char *copy = memcpy(xmalloc(length), object, length);
        struct span text = { copy, length };
        assert_int_equal(scan_value(text), 0);
        for (const char *damage = "\"\\{]:,"; *damage; damage++) {
            copy[length * 7 / 8] = *damage;
            assert_true(scan_value(text) <= length);
            free(scan_string(scan_at(text, "metadata", "n")));
            auto_free char *cut = scan_without_managed_fields(text);
            assert_true(strlen(cut) <= length);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_found_by_path),
        cmocka_unit_test(elements_come_in_order),
        cmocka_unit_test(managed_fields_are_cut_from_any_place),
        cmocka_unit_test(cut_or_damaged_text_stays_in_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
