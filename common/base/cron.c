#include "drover/cron.h"

#include <ctype.h>
#include <strings.h>
#include <time.h>

#include "drover/encoding.h"

#define BLANKS " \t\r\n"
#define LONGEST_WAIT (8L * 366) /* days from one 29 February to the next, at most */
#define WIDEST_SPREAD (1 * HOURS)
#define SUNDAY_AGAIN 7 /* may be named, but is not part of * */

static const struct field {
    const char *name;
    int least, most;
    const char *words; /* of three letters each, from `least` on */
} fields[] = {
    { "minute", 0, 59 },
    { "hour", 0, 23 },
    { "day of the month", 1, 31 },
    { "month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec" },
    { "day of the week", 0, SUNDAY_AGAIN, "sunmontuewedthufrisat" },
};

static bool take(const char **at, char wanted)
{
    bool is_there = **at == wanted;
    *at += is_there;
    return is_there;
}

static bool take_number(const char **at, int *number)
{
    take(at, '+');
    if (!isdigit((unsigned char)**at))
        return false;
    long value = strtol(*at, (char **)at, 10);
    *number = (int)MIN(value, 63); /* beyond every field */
    return true;
}

static bool take_value(const char **at, const struct field *field, int *value)
{
    for (size_t i = 0; field->words && field->words[3 * i]; i++) {
        if (strncasecmp(*at, field->words + 3 * i, 3) == 0) {
            *at += 3;
            *value = field->least + (int)i;
            return true;
        }
    }
    return take_number(at, value) && *value >= field->least && *value <= field->most;
}

static bool take_item(const char **at, const struct field *field, uint64_t *values, bool *is_any)
{
    int from = field->least, to = field->most - (field->most == SUNDAY_AGAIN), step = 1;
    bool is_star = take(at, '*') || take(at, '?');
    if (!is_star) {
        if (!take_value(at, field, &from))
            return false;
        to = **at == '/' ? MAX(to, from) : from;
        if (take(at, '-') && !take_value(at, field, &to))
            return false;
    }
    if (take(at, '/') && (!take_number(at, &step) || !step))
        return false;
    for (int value = from; value <= to; value += step)
        *values |= UINT64_C(1) << value;
    *is_any |= is_star && step == 1;
    return from <= to;
}

static bool ends_field(const char *at)
{
    return !*at || strchr(BLANKS, *at);
}

/* Empty items of a list are passed over. */
static bool take_field(const char **at, const struct field *field, uint64_t *values, bool *is_any)
{
    do {
        if (**at != ',' && !ends_field(*at) && !take_item(at, field, values, is_any))
            return false;
    } while (take(at, ','));
    return *values && ends_field(*at);
}

static const char *expand(const char *text)
{
    static const char *const shorthands[][2] = {
        { "@hourly", "0 * * * *" },   { "@daily", "0 0 * * *" },   { "@midnight", "0 0 * * *" },
        { "@weekly", "0 0 * * 0" },   { "@monthly", "0 0 1 * *" }, { "@yearly", "0 0 1 1 *" },
        { "@annually", "0 0 1 1 *" },
    };
    for (size_t i = 0; i < ARRAY_LEN(shorthands); i++) {
        const char *word = shorthands[i][0];
        if (starts_with(text, word) && !text[strlen(word) + strspn(text + strlen(word), BLANKS)])
            return shorthands[i][1];
    }
    return text;
}

static bool parse_period(const char *text, struct cron *cron, struct error *error)
{
    millis period;
    if (!parse_duration(text, &period))
        return error_set(error, "@every needs a duration, such as 6h or 1h30m");
    *cron = (struct cron){ .period = MAX(period - period % SECONDS, SECONDS) };
    return true;
}

bool cron_parse(const char *text, struct cron *cron, struct error *error)
{
    struct cron parsed = { 0 };
    uint64_t *values[] = { &parsed.minutes, &parsed.hours, &parsed.days, &parsed.months,
                           &parsed.weekdays };
    const char *at = expand(text + strspn(text, BLANKS));
    if (starts_with(at, "@every "))
        return parse_period(at + strlen("@every "), cron, error);
    if (starts_with(at, "TZ=") || starts_with(at, "CRON_TZ="))
        return error_set(error, "cannot name a time zone: it is in UTC");
    if (*at == '@')
        return error_set(error, "must be one of @hourly, @daily, @weekly, @monthly, @yearly and "
                                "@every, or have five fields");
    for (size_t i = 0; i < ARRAY_LEN(fields) && *at; i++) {
        bool is_any = false;
        if (!take_field(&at, &fields[i], values[i], &is_any))
            return error_set(error, "the %s must be *, or numbers from %d to %d", fields[i].name,
                             fields[i].least, fields[i].most);
        parsed.needs_both_days |=
            is_any && (values[i] == &parsed.days || values[i] == &parsed.weekdays);
        at += strspn(at, BLANKS);
    }
    if (*at || !parsed.weekdays)
        return error_set(error, "must have five fields, as \"0 * * * *\" has");
    parsed.weekdays |= parsed.weekdays >> SUNDAY_AGAIN;
    *cron = parsed;
    return true;
}

static bool has_day(const struct cron *cron, int64_t day)
{
    struct tm date;
    gmtime_r(&(time_t){ day * DAYS / SECONDS }, &date);
    bool by_date = cron->days >> date.tm_mday & 1, by_weekday = cron->weekdays >> date.tm_wday & 1;
    return (cron->months >> (date.tm_mon + 1) & 1) &&
           (cron->needs_both_days ? by_date && by_weekday : by_date || by_weekday);
}

millis cron_next(const struct cron *cron, millis after_unix)
{
    if (cron->period)
        return (after_unix / cron->period + 1) * cron->period;
    for (int64_t today = after_unix / DAYS, day = today; day <= today + LONGEST_WAIT; day++) {
        if (!has_day(cron, day))
            continue;
        for (int64_t minute = day == today ? after_unix % DAYS / MINUTES + 1 : 0;
             minute < DAYS / MINUTES; minute++)
            if (cron->hours >> (minute / 60) & cron->minutes >> (minute % 60) & 1)
                return day * DAYS + minute * MINUTES;
    }
    return NEVER;
}

millis cron_next_spread(const struct cron *cron, uint64_t seed, millis after_unix)
{
    const int64_t shares = WIDEST_SPREAD / SECONDS;
    for (millis slot = cron_next(cron, MAX(after_unix - WIDEST_SPREAD, 0)), next;; slot = next) {
        if (slot == NEVER)
            return NEVER;
        next = cron_next(cron, slot);
        millis seconds = MIN(next - slot, WIDEST_SPREAD) / SECONDS;
        millis at = slot + seconds * (int64_t)(seed % shares) / shares * SECONDS;
        if (at > after_unix)
            return at;
    }
}
