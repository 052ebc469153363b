#include "tests/unit/unit.h"

#include "drover/encoding.h"

#define each_sample_in(text, ...)                                                                  \
    for (const char *const *(text) = (const char *const[]){ __VA_ARGS__, NULL }; *(text); (text)++)

static void assert_text(char *stolen, const char *expected)
{
    auto_free char *text = stolen;
    assert_string_equal(text, expected);
}

static void base64_goes_both_ways(void **state)
{
    char bytes[200];
    for (size_t length = 0; length < sizeof(bytes); length++) {
        auto_free char *text = base64_encode((struct span){ bytes, length });
        auto_buffer back = { 0 };
        assert_true(base64_decode(span_of(text), &back));
        assert_int_equal(back.length, length);
        assert_memory_equal(buffer_text(&back), bytes, length);
        bytes[length] = (char)(length * 37);
    }
    auto_buffer text = { 0 };
    assert_true(base64_decode(span_of("Zm9v\r\nYmE=\n"), &text));
    assert_string_equal(text.data, "fooba");
}

static void bad_base64_is_refused_whole(void **state)
{
    each_sample_in(bad, "Zm9", "Zm9v!", "Zm9v-Zm9v", "Zm9v_w==", "Zg==Zm9v", "====") {
        auto_buffer bytes = { 0 };
        if (base64_decode(span_of(*bad), &bytes) || bytes.length)
            fail_msg("took %s", *bad);
    }
}

static void hex_and_urls_are_escaped(void **state)
{
    assert_text(hex_encode((struct span){ "\x00\x9f\xff", 3 }), "009fff");
    assert_text(url_escape("a-._~ /&=é"), "a-._~%20%2F%26%3D%C3%A9");
}

static void times_go_both_ways(void **state)
{
    assert_text(format_time(1709210096789), "2024-02-29T12:34:56Z");
    assert_text(format_microtime(1709210096007), "2024-02-29T12:34:56.007000Z");
    millis time = 0;
    each_sample_in(text, "2024-02-29T12:34:56.7Z", "2024-02-29T12:34:56.700999999Z",
                   "2024-02-29T14:04:56.70+01:30", "2024-02-28T23:34:56.7-13:00") {
        assert_true(parse_time(*text, &time));
        assert_int_equal(time, 1709210096700);
    }
    each_sample_in(bad, "", "2024-02-29", "2024-02-29T12:34:56", "2024-02-29T12:34:56Zx",
                   "2023-02-29T12:34:56Z", "2024-13-01T00:00:00Z")
        if (parse_time(*bad, &time))
            fail_msg("took %s", *bad);
}

static void durations_are_read(void **state)
{
    millis duration = 1;
    assert_true(parse_duration("0", &duration) && duration == 0);
    assert_true(parse_duration("90d", &duration) && duration == 90 * DAYS);
    assert_true(parse_duration("1h30m0.5s2ms", &duration) && duration == 90 * MINUTES + 502);
    each_sample_in(bad, "", "5", "s", "-1s", "1 s", "1.2.3s", "1w", "1e3s", "99999999999999999999d")
        assert_false(parse_duration(*bad, &duration));
    assert_int_equal(duration, 90 * MINUTES + 502);
}

static void quantities_and_numbers_are_read(void **state)
{
    double amount;
    assert_true(parse_quantity("1.5Gi", &amount) && amount == 1610612736);
    assert_true(parse_quantity("500m", &amount) && amount == 0.5);
    assert_true(parse_quantity("2e3", &amount) && amount == 2000);
    assert_true(parse_quantity("1E", &amount) && amount == 1e18);
    assert_true(parse_quantity("1Ei", &amount) && amount == 0x1p60);
    each_sample_in(bad, "", "Gi", "10GB", "1K", "1 Gi", "-1", "inf", "0x10", "1e", "1e999")
        assert_false(parse_quantity(*bad, &amount));

    int64_t number;
    assert_true(parse_int64("-9223372036854775808", &number) && number == INT64_MIN);
    each_sample_in(bad, "", " 1", "1 ", "-", "1.0", "9223372036854775808")
        assert_false(parse_int64(*bad, &number));
}

static void versions_compare_by_number(void **state)
{
    struct version a = { 0 }, b = { 0 };
    assert_true(parse_version("v3.10", &a) && parse_version("3.9.12-rc.1", &b));
    assert_true(version_compare(a, b) > 0 && version_compare(b, a) < 0);
    assert_true(version_at_least(b, 3, 9, 12) && !version_at_least(b, 3, 9, 13));
    each_sample_in(bad, "", "3", "3.", "latest", "3.6.5.1", "3.x", "3.99999999999")
        assert_false(parse_version(*bad, &a));
}

static void slips_find_their_word(void **state)
{
    const char *const words[] = { "replicas", "resources", "storage" };
    assert_string_equal(nearest_word("Replica", words, 3), "replicas");
    assert_string_equal(nearest_word("stoarge", words, 3), "storage");
    assert_null(nearest_word("image", words, 3));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(base64_goes_both_ways),
        cmocka_unit_test(bad_base64_is_refused_whole),
        cmocka_unit_test(hex_and_urls_are_escaped),
        cmocka_unit_test(times_go_both_ways),
        cmocka_unit_test(durations_are_read),
        cmocka_unit_test(quantities_and_numbers_are_read),
        cmocka_unit_test(versions_compare_by_number),
        cmocka_unit_test(slips_find_their_word),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
