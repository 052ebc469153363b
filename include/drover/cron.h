/* Schedules as a CronJob takes them, in UTC. */
#pragma once

#include "drover/base.h"

struct cron {
    uint64_t minutes, hours, days, months, weekdays; /* a bit for each value */
    bool needs_both_days; /* one of the two fields for days has * or ?, without a step */
    millis period;        /* of @every, in place of all the above; slots count from 1970 */
};

/* Takes five fields with lists, ranges, steps and names; or a word such as @daily or @every 6h. */
bool cron_parse(const char *text, struct cron *cron, struct error *error);

millis cron_next(const struct cron *cron, millis after_unix); /* NEVER for 30 February */

/*
 * The first time after `after_unix` at which one user of the schedule acts. It is late for each
 * slot by a share, fixed by `seed`, of the time until the next slot or else of an hour.
 */
millis cron_next_spread(const struct cron *cron, uint64_t seed, millis after_unix);
