/* A window opens by the wall clock of its zone, and stays open for elapsed time. */
#include <stdio.h>
#include <time.h>

#include "drover/budget.h"
#include "drover/encoding.h"

#define ZONES "/usr/share/zoneinfo/"
#define ZONE_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/_+-"
#define LONGEST (7 * DAYS)

static const char *const day_names[] = { "Thu", "Fri", "Sat", "Sun", "Mon", "Tue", "Wed", NULL };

/* The C library would take an unknown zone for UTC, in silence. */
static bool zone_exists(const char *zone)
{
    if (equal(zone, "UTC"))
        return true;
    auto_free char *path = format(ZONES "%s", zone);
    FILE *file = zone[strspn(zone, ZONE_CHARACTERS)] ? NULL : fopen(path, "re");
    char magic[5] = "";
    if (!file)
        return false;
    bool is_zone = fgets(magic, sizeof(magic), file) && equal(magic, "TZif");
    fclose(file);
    return is_zone;
}

static const char *zone_of(const json_t *window)
{
    return string_at(window, "timeZone") ? string_at(window, "timeZone") : "UTC";
}

static bool parse_start(const char *text, millis *start)
{
    if (!text || strlen(text) != 5 || text[2] != ':' || strspn(text, "0123456789") != 2 ||
        strspn(text + 3, "0123456789") != 2)
        return false;
    long hour = strtol(text, NULL, 10), minute = strtol(text + 3, NULL, 10);
    *start = hour * HOURS + minute * MINUTES;
    return hour < 24 && minute < 60;
}

bool window_check(const json_t *window, struct error *error)
{
    millis amount = 0;
    each_element(day, json_at(window, "days"))
        if (!is_listed(day_names, json_string_value(day)))
            return error_set(error, "days[%zu]: must be Mon, Tue, Wed, Thu, Fri, Sat or Sun",
                             day_index);
    if (!parse_start(string_at(window, "start"), &amount))
        return error_set(error, "start: must be a time of day, as in \"02:00\"");
    if (!parse_duration(string_at(window, "duration"), &amount) || amount < MINUTES ||
        amount > LONGEST)
        return error_set(error, "duration: must be from 1m to 7d");
    if (!zone_exists(zone_of(window)))
        return error_set(error, "timeZone: there is no zone %s; use a name such as Europe/Berlin",
                         zone_of(window));
    return true;
}

static millis offset_at(millis unix_time)
{
    struct tm local = { 0 };
    localtime_r(&(time_t){ unix_time / SECONDS }, &local);
    return local.tm_gmtoff * SECONDS;
}

/* Unlike mktime, this is the same everywhere for a time that comes twice (the first) or never. */
static millis from_wall_clock(millis wall)
{
    millis by_earlier = wall - offset_at(wall - DAYS), by_later = wall - offset_at(wall + DAYS);
    bool earlier_holds = by_earlier + offset_at(by_earlier) == wall;
    return !earlier_holds && by_later + offset_at(by_later) == wall ? by_later : by_earlier;
}

static millis open_at(const json_t *window, millis now_unix)
{
    millis start = 0, duration = 0;
    parse_start(string_at(window, "start"), &start);
    parse_duration(string_at(window, "duration"), &duration);
    auto_free char *zone =
        equal(zone_of(window), "UTC") ? xstrdup("UTC0") : format(":" ZONES "%s", zone_of(window));
    setenv("TZ", zone, true);
    tzset();

    const json_t *days = json_at(window, "days");
    int64_t today = now_unix / DAYS, reach = LONGEST / DAYS + 2;
    for (int64_t day = MAX(today - reach, 0); day <= today + reach; day++) {
        if (days && !json_has_string(days, day_names[day % 7]))
            continue;
        millis opens = from_wall_clock(day * DAYS + start);
        if (now_unix < opens + duration)
            return MAX(opens, now_unix);
    }
    return NEVER;
}

millis windows_open_at(const json_t *windows, millis now_unix)
{
    millis first = json_array_size(windows) ? NEVER : now_unix;
    each_element(window, windows) {
        millis at = open_at(window, now_unix);
        first = MIN(first, at);
    }
    return first;
}
