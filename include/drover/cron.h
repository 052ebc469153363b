/* Schedules in the five fields of cron, in UTC. */
#pragma once

#include "drover/base.h"

struct cron {
    uint64_t minutes, hours, days, months, weekdays; /* a bit for each value */
    bool needs_both_days; /* one of the two fields for days begins with * */
};

/* Takes lists, ranges, steps, names of months and days, and @hourly, @daily, @weekly, @monthly. */
bool cron_parse(const char *text, struct cron *cron, struct error *error);

millis cron_next(const struct cron *cron, millis after_unix); /* a parsed one always has a next */

/*
 * The first time after `after_unix` at which one user of the schedule acts. It is late for each
 * slot by a share, fixed by `seed`, of the time until the next slot or else of an hour.
 */
millis cron_next_spread(const struct cron *cron, uint64_t seed, millis after_unix);
