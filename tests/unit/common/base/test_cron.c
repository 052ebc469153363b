#include "tests/unit/unit.h"

#include "drover/cron.h"
#include "drover/encoding.h"

static struct cron parsed(const char *text)
{
    struct cron cron;
    struct error error;
    if (!cron_parse(text, &cron, &error))
        fail_msg("%s: %s", text, error.text);
    return cron;
}

static millis friday_noon(void)
{
    millis time;
    assert_true(parse_time("2026-12-25T12:00:00Z", &time));
    return time;
}

static void the_next_slot_is_found(void **state)
{
    static const char *const cases[][2] = {
        { "0 * * * *", "2026-12-25T13:00:00Z" },
        { " */20\t* * * *\r\n", "2026-12-25T12:20:00Z" },
        { "5/20 9-17/4,23 * * *", "2026-12-25T13:05:00Z" },
        { "@daily", "2026-12-26T00:00:00Z" },
        { "30 2 * * 7", "2026-12-27T02:30:00Z" },
        { "0 0 * JAN mon-wed", "2027-01-04T00:00:00Z" },
        { "0 0 1 * Mon", "2026-12-28T00:00:00Z" }, /* either day will do */
        { "0 0 29 2 *", "2028-02-29T00:00:00Z" },
        /* As the parser of CronJobs answers. */
        { "0 */24 * * *", "2026-12-26T00:00:00Z" },
        { "*/90 * * * *", "2026-12-25T13:00:00Z" },
        { "0 3 ? * SUN", "2026-12-27T03:00:00Z" },
        { "0 0 */10 * mon", "2026-12-28T00:00:00Z" },
        { "0 0 1,* * mon", "2026-12-28T00:00:00Z" },
        { "0 0 * * 1/2", "2026-12-28T00:00:00Z" },
        { "+5,,7, * * * *", "2026-12-25T12:05:00Z" },
        { "@midnight", "2026-12-26T00:00:00Z" },
        { "@yearly", "2027-01-01T00:00:00Z" },
        { "@annually", "2027-01-01T00:00:00Z" },
        { "@every 1h30m", "2026-12-25T13:30:00Z" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct cron cron = parsed(cases[i][0]);
        auto_free char *next = format_time(cron_next(&cron, friday_noon()));
        assert_string_equal(next, cases[i][1]);
    }
}

static void a_day_that_never_comes_has_no_slot(void **state)
{
    struct cron cron = parsed("0 0 30 2 *");
    assert_int_equal(cron_next_spread(&cron, 1, friday_noon()), NEVER);
}

static void faults_are_named(void **state)
{
    static const char *const cases[][2] = {
        { "", "five fields" },
        { "0 * * *", "five fields" },
        { "0 0 * * * *", "five fields" },
        { "60 * * * *", "the minute must be" },
        { "0 5-1 * * *", "the hour" },
        { "*/0 * * * *", "the minute" },
        { "0 0 0 * *", "day of the month" },
        { "0 0 * * monday", "day of the week" },
        { "@every day", "needs a duration" },
        { "@fortnightly", "one of @hourly" },
        { "TZ=Europe/Oslo 0 0 * * *", "time zone" },
        { "99999999999999999999 * * * *", "the minute" },
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct error error;
        assert_false(cron_parse(cases[i][0], &(struct cron){ 0 }, &error));
        assert_contains(error.text, cases[i][1]);
    }
}

static void each_user_acts_once_in_each_slot(void **state)
{
    static const char *const schedules[] = { "* * * * *", "0 * * * *", "0,5 3 * * *", "@every 7m" };
    for (uint64_t seed = 0; seed < 300; seed++) {
        struct cron cron = parsed(schedules[seed % ARRAY_LEN(schedules)]);
        millis slot = cron_next(&cron, friday_noon()), at = slot - 1;
        for (int i = 0; i < 6; i++, slot = cron_next(&cron, slot)) {
            at = cron_next_spread(&cron, hash_number(HASH_START, seed), at);
            assert_in_range(at, slot, MIN(slot + HOURS, cron_next(&cron, slot)) - 1);
        }
    }
}

static void a_fleet_is_spread_over_the_hour(void **state)
{
    struct cron cron = parsed("@hourly");
    int in_minute[60] = { 0 };
    for (uint64_t seed = 0; seed < 6000; seed++)
        in_minute[cron_next_spread(&cron, hash_number(HASH_START, seed) >> 24, friday_noon()) /
                  MINUTES % 60]++;
    for (size_t i = 0; i < ARRAY_LEN(in_minute); i++)
        assert_in_range(in_minute[i], 50, 150);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_next_slot_is_found),
        cmocka_unit_test(a_day_that_never_comes_has_no_slot),
        cmocka_unit_test(faults_are_named),
        cmocka_unit_test(each_user_acts_once_in_each_slot),
        cmocka_unit_test(a_fleet_is_spread_over_the_hour),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
