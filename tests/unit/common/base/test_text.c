#include "tests/unit/unit.h"

static void null_is_a_text_without_parts(void **state)
{
    assert_true(equal(NULL, NULL) && !equal(NULL, "") && is_empty(NULL));
    assert_false(starts_with(NULL, "") || ends_with(NULL, "") || contains(NULL, ""));
    assert_true(ends_with("ab", "b") && !ends_with("b", "ab"));
    assert_false(span_is(span_of(NULL), "") || is_listed(NULL, "a"));
}

static void any_bytes_become_printable(void **state)
{
    char text[] = "a\n\x7f é€😀 \xc0\x80 \xed\xa0\x80 \xf4\x90\x80\x80 \xe2\x82";
    make_printable(text);
    assert_string_equal(text, "a   é€😀 ?? ??? ???? ??");
}

static void errors_gain_context_and_stay_valid_when_cut(void **state)
{
    struct error error;
    assert_false(error_set(&error, "403\n"));
    assert_false(error_wrap(&error, "ensure %s", "Service"));
    assert_string_equal(error.text, "ensure Service: 403 ");
    for (int i = 0; i < 200; i++)
        error_wrap(&error, "€");
    json_auto_t *valid = json_string(error.text);
    assert_int_equal(json_string_length(valid), sizeof(error.text) - 1);
}

static void buffers_stay_terminated(void **state)
{
    auto_buffer buffer = { 0 };
    buffer_drop_front(&buffer, 0);
    assert_string_equal(buffer_text(&buffer), "");
    buffer_printf(&buffer, "%100d", 42);
    buffer_drop_front(&buffer, 98);
    auto_free char *taken = buffer_take(&buffer);
    auto_free char *nothing = buffer_take(&buffer);
    assert_string_equal(taken, "42");
    assert_string_equal(nothing, "");
}

static void files_are_read_within_a_limit(void **state)
{
    auto_buffer content = { 0 };
    struct error error;
    assert_false(read_file("/dev/zero", 100000, &content, &error));
    assert_contains(error.text, "larger than the limit");
    assert_false(read_file(SOURCE_DIR, 100000, &content, &error));
    assert_contains(error.text, "Is a directory");
    assert_int_equal(content.length, 0);
    assert_true(read_file(SOURCE_DIR "/CMakeLists.txt", 100000, &content, &error));
    assert_contains(content.data, "project(drover");
}

/* Children are labelled with these for life. */
static void shards_are_pinned(void **state)
{
    assert_int_equal(hash_bytes(HASH_START, "foobar", 6), 0x85944171f73967e8);
    assert_int_equal(shard_of("shop", "orders"), 130);
    assert_int_equal(shard_of("default", "a"), 155);
    assert_int_equal(shard_of("a", "bc"), 192);
    assert_int_equal(shard_of("ab", "c"), 145);
    assert_int_equal(shard_of("tenant-1999", "etcd"), 196);
}

static void numbered_names_spread_over_all_shards(void **state)
{
    int counts[SHARD_COUNT] = { 0 };
    for (int i = 0; i < 100 * SHARD_COUNT; i++) {
        auto_free char *name = format("db-%d", i);
        counts[shard_of("tenant", name)]++;
    }
    for (int shard = 0; shard < SHARD_COUNT; shard++)
        assert_in_range(counts[shard], 60, 140);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(null_is_a_text_without_parts),
        cmocka_unit_test(any_bytes_become_printable),
        cmocka_unit_test(errors_gain_context_and_stay_valid_when_cut),
        cmocka_unit_test(buffers_stay_terminated),
        cmocka_unit_test(files_are_read_within_a_limit),
        cmocka_unit_test(shards_are_pinned),
        cmocka_unit_test(numbered_names_spread_over_all_shards),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
