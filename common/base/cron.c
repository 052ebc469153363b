#include "drover/cron.h"

#include <ctype.h>
#include <strings.h>
#include <time.h>

#define BLANKS " \t\r\n"
#define LONGEST_WAIT (8 * 366) /* days from one 29 February to the next, at most */
#define WIDEST_SPREAD (1 * HOURS)

static const struct field {
    const char *name;
    int least, most;
    const char *words; /* of three letters each, from `least` on */
} fields[] = {
    { "minute", 0, 59 },
    { "hour", 0, 23 },
    { "day of the month", 1, 31 },
    { "month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec" },
    { "day of the week", 0, 7, "sunmontuewedthufrisat" },
};

static bool take_number(const char **at, const char *words, int least, int most, int *number)
{
    for (size_t i = 0; words && words[3 * i]; i++) {
        if (strncasecmp(*at, words + 3 * i, 3) == 0) {
            *at += 3;
            *number = least + (int)i;
            return true;
        }
    }
    if (!isdigit((unsigned char)**at))
        return false;
    long value = strtol(*at, (char **)at, 10);
    *number = (int)MIN(value, most + 1);
    return value >= least && value <= most;
}

static bool take(const char **at, char wanted)
{
    bool is_there = **at == wanted;
    *at += is_there;
    return is_there;
}

static bool take_item(const char **at, const struct field *field, uint64_t *values)
{
    int from = field->least, to = field->most, step = 1;
    if (!take(at, '*')) {
        if (!take_number(at, field->words, field->least, field->most, &from))
            return false;
        if (take(at, '-')) {
            if (!take_number(at, field->words, field->least, field->most, &to))
                return false;
        } else if (**at != '/') {
            to = from;
        }
    }
    if (take(at, '/') && !take_number(at, NULL, 1, field->most, &step))
        return false;
    for (int value = from; value <= to; value += step)
        *values |= UINT64_C(1) << value;
    return from <= to;
}

static const char *expand(const char *text)
{
    static const char *const shorthands[][2] = { { "@hourly", "0 * * * *" },
                                                 { "@daily", "0 0 * * *" },
                                                 { "@weekly", "0 0 * * 0" },
                                                 { "@monthly", "0 0 1 * *" } };
    for (size_t i = 0; i < ARRAY_LEN(shorthands); i++) {
        const char *word = shorthands[i][0];
        if (starts_with(text, word) && !text[strlen(word) + strspn(text + strlen(word), BLANKS)])
            return shorthands[i][1];
    }
    return text;
}

bool cron_parse(const char *text, struct cron *cron, struct error *error)
{
    struct cron parsed = { 0 };
    uint64_t *values[] = { &parsed.minutes, &parsed.hours, &parsed.days, &parsed.months,
                           &parsed.weekdays };
    const char *at = expand(text + strspn(text, BLANKS));
    for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
        if (!*at)
            break;
        parsed.needs_both_days |=
            *at == '*' && (values[i] == &parsed.days || values[i] == &parsed.weekdays);
        bool is_sound;
        do {
            is_sound = take_item(&at, &fields[i], values[i]);
        } while (is_sound && take(&at, ','));
        if (!is_sound || (*at && !strchr(BLANKS, *at)))
            return error_set(error, "the %s must be *, or numbers from %d to %d", fields[i].name,
                             fields[i].least, fields[i].most);
        at += strspn(at, BLANKS);
    }
    if (*at || !parsed.weekdays)
        return error_set(error, "must have five fields, as \"0 * * * *\" has");
    parsed.weekdays |= parsed.weekdays >> 7; /* 7 is Sunday too */
    if (cron_next(&parsed, 0) == NEVER)
        return error_set(error, "names a day that never comes");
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
    /* A date on a given weekday may take five times as long. */
    for (int64_t today = after_unix / DAYS, day = today; day <= today + 5L * LONGEST_WAIT; day++) {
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
        next = cron_next(cron, slot);
        millis seconds = MIN(next - slot, WIDEST_SPREAD) / SECONDS;
        millis at = slot + seconds * (int64_t)(seed % shares) / shares * SECONDS;
        if (at > after_unix)
            return at;
    }
}
