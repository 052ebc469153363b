#include "tests/unit/unit.h"

#include "drover/daemon.h"

static struct {
    const char *name, *output;
    bool all;
    int count;
    millis wait;
    struct flag_list files, arguments;
} got;

static const struct flag flags[] = {
    { "name-space", 'n', "NAME", "where", .string = &got.name },
    { "output", 'o', "FORMAT", "how", .string = &got.output, .choices = "yaml|json" },
    { "all", 'A', NULL, "everywhere", .boolean = &got.all },
    { "count", 0, "N", "how many", .integer = &got.count, .min = 1, .max = 9 },
    { "wait", 0, "DURATION", "how long", .duration = &got.wait },
    { "file", 'f', "FILE", "what", .list = &got.files },
    { 0 },
};
static const struct command_line line = { "test", .tables = { flags }, .environment = true,
                                          .arguments = &got.arguments };
static struct error error;

static enum flags_result parse_words(const char **argv)
{
    flag_list_free(&got.files);
    flag_list_free(&got.arguments);
    memset(&got, 0, sizeof(got));
    int argc = 0;
    while (argv[argc])
        argc++;
    return flags_parse(&line, argc, (char **)argv, &error);
}
#define parse(...) parse_words((const char *[]){ "test", __VA_ARGS__, NULL })

static void every_form_is_read(void **state)
{
    assert_int_equal(parse("a", "-nshop", "-o=json", "-A", "b", "--count", "3", "--wait=2s", "-f",
                           "-", "--file=x=y", "--", "--help"),
                     FLAGS_OK);
    assert_true(equal(got.name, "shop") && equal(got.output, "json") && got.all);
    assert_true(got.count == 3 && got.wait == 2 * SECONDS);
    assert_true(got.files.count == 2 && equal(got.files.items[1], "x=y") && !got.files.items[2]);
    assert_true(got.arguments.count == 3 && equal(got.arguments.items[2], "--help"));
    assert_true(parse("--all", "--all=false") == FLAGS_OK && !got.all);
    assert_true(parse("a", "-h") == FLAGS_HELP && parse("--version") == FLAGS_VERSION);
}

static void faults_are_named(void **state)
{
    const char *const cases[][3] = {
        { "--ouput=secret", NULL, "unknown flag --ouput; did you mean --output?" },
        { "-name-space", "a", "unknown flag -name-space; did you mean --name-space?" },
        { "--outpu", "json", "unknown flag --outpu; did you mean --output?" },
        { "-zzzzzz", NULL, "unknown flag -zzzzzz; see --help" },
        { "--zzzzzz", NULL, "unknown flag --zzzzzz; see --help" },
        { "-n", NULL, "--name-space needs a value" },
        { "-n", "--all", "--name-space needs a value" },
        { "-o", "yaml|json", "--output: \"yaml|json\" is not one of yaml|json" },
        { "--count", "10", "--count: \"10\" is not a number from 1 to 9" },
        { "--wait", "5", "--wait: \"5\" is not a duration such as 500ms or 1h30m" },
        { "--all=", NULL, "--all: \"\" is neither true nor false" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        assert_int_equal(parse(cases[i][0], cases[i][1]), FLAGS_BAD);
        assert_string_equal(error.text, cases[i][2]);
    }
}

static void variables_yield_to_flags(void **state)
{
    setenv("DROVER_NAME_SPACE", "from-variable", 1);
    setenv("DROVER_COUNT", "many", 1);
    assert_true(parse("--count=2") == FLAGS_OK && equal(got.name, "from-variable"));
    assert_int_equal(parse("-n", "a"), FLAGS_BAD);
    assert_contains(error.text, "DROVER_COUNT: \"many\"");
    unsetenv("DROVER_NAME_SPACE");
    unsetenv("DROVER_COUNT");
}

static void help_shows_choices_and_defaults(void **state)
{
    got.output = "yaml";
    auto_free char *help = flags_help(&line);
    assert_contains(help, "  -o, --output yaml|json          how (default: yaml)\n");
    assert_contains(help, "DROVER_NAME_SPACE sets --name-space");
}

static void addresses_are_split(void **state)
{
    const char *const good[][2] = { { "a:80", "a" }, { ":80", "" }, { "[::1]:80", "::1" } };
    const char *const bad[] = { "a", "a:", "a:65536", "::1:80", "[::1]", "[a:80" };
    int port = 0;
    for (size_t i = 0; i < ARRAY_LEN(good); i++) {
        auto_free char *host = NULL;
        assert_true(split_host_port(good[i][0], &host, &port, &error));
        assert_true(equal(host, good[i][1]) && port == 80);
    }
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        assert_false(split_host_port(bad[i], &(char *){ NULL }, &port, &error));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_is_read),
        cmocka_unit_test(faults_are_named),
        cmocka_unit_test(variables_yield_to_flags),
        cmocka_unit_test(help_shows_choices_and_defaults),
        cmocka_unit_test(addresses_are_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
