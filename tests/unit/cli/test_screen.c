#include "cli/screen.h"
#include "tests/unit/unit.h"

static void text_cannot_steer_the_terminal(void **state)
{
    /* NOLINTNEXTLINE(misc-misleading-bidirectional): that is the point */
    const char *hostile = "a\033[2J\r\n\a\xc2\x9b"
                          "b\x9b\xe2\x80\xae"
                          "é";
    auto_screen screen = { .colour = true };
    say_line(&screen, BAD, "%s", hostile);
    say_wrapped(&screen, PLAIN, "%s", hostile);
    struct table table = table_new("");
    text_cell(&table, PLAIN, hostile);
    say_table(&screen, &table);
    assert_string_equal(screen.text.data, "\033[31ma [2J     b?   é\033[0m\n"
                                          "a [2J     b?   é\n"
                                          "a [2J     b?   é\n");
}

static void columns_line_up_and_lines_end_without_spaces(void **state)
{
    auto_screen screen = { 0 };
    struct table table = table_new("NAME", "READY", "");
    table.indent = 2;
    cell(&table, GOOD, "crème-brûlée");
    cell(&table, PLAIN, "%d/%d", 2, 3);
    cell(&table, PLAIN, "%s", "");
    text_cell(&table, PLAIN, "b");
    text_cell(&table, PLAIN, NULL);
    text_cell(&table, PLAIN, "leader");
    say_table(&screen, &table);
    assert_string_equal(screen.text.data, "  NAME           READY\n"
                                          "  crème-brûlée   2/3\n"
                                          "  b              -       leader\n");
}

static void paragraphs_hang_on_a_terminal(void **state)
{
    auto_screen screen = { .width = 26, .colour = true };
    say(&screen, BOLD, "Try:  ");
    say_wrapped(&screen, PLAIN, "one two three four 5 six registry.example/a/long/name end");
    assert_string_equal(screen.text.data, "\033[1mTry:  \033[0mone two three four 5\n"
                                          "      six\n"
                                          "      registry.example/a/long/name\n"
                                          "      end\n");
}

static void a_bar_is_full_only_when_all_is_done(void **state)
{
    auto_screen screen = { 0 };
    say_progress(&screen, 999, 1000);
    say_progress(&screen, INT64_MAX, 3);
    say_progress(&screen, -1, 0);
    assert_string_equal(screen.text.data,
                        "[###################-][####################][--------------------]");
}

static void ages_get_coarser(void **state)
{
    assert_string_equal(age_text(-5 * SECONDS), "0s");
    assert_string_equal(age_text(119 * SECONDS), "119s");
    assert_string_equal(age_text(200 * SECONDS), "3m20s");
    assert_string_equal(age_text(179 * MINUTES), "179m");
    assert_string_equal(age_text(47 * HOURS), "47h");
    assert_string_equal(age_text(400 * DAYS), "400d");
}

static void expect_update(struct screen *screen, const char *picture, const char *expected)
{
    say_line(screen, PLAIN, "%s", picture);
    auto_free char *update = screen_update(screen);
    assert_string_equal(update, expected);
}

static void pictures_replace_each_other_only_on_a_terminal(void **state)
{
    auto_screen piped = { 0 };
    expect_update(&piped, "a", "a\n");
    expect_update(&piped, "a", "");
    expect_update(&piped, "b", "\nb\n");

    auto_screen terminal = { .width = 4, .height = 3 };
    expect_update(&terminal, "abcd", "abcd\n");
    expect_update(&terminal, "abcde", "\r\033[1A\033[Jabcde\n");
    expect_update(&terminal, "abcdefghi", "\r\033[2A\033[Jabcdefghi\n");
    expect_update(&terminal, "a", "\033[H\033[Ja\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_cannot_steer_the_terminal),
        cmocka_unit_test(columns_line_up_and_lines_end_without_spaces),
        cmocka_unit_test(paragraphs_hang_on_a_terminal),
        cmocka_unit_test(a_bar_is_full_only_when_all_is_done),
        cmocka_unit_test(ages_get_coarser),
        cmocka_unit_test(pictures_replace_each_other_only_on_a_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
