/* When the next backup is due, and when its absence becomes trouble. Both are kept in status. */
#include "drover/cron.h"
#include "worker/backup/internal.h"

#define GRACE (90 * MINUTES) /* so that an hourly schedule may miss one without an alert */

static millis next_time(struct pass *p)
{
    struct cluster *cluster = cluster_of(p);
    struct cron cron;
    const char *schedule = cluster->spec.backup ? cluster->spec.backup->schedule : NULL;
    if (!schedule || !cron_parse(schedule, &cron, &(struct error){ 0 }))
        return NEVER;
    uint64_t seed = hash_text(hash_text(HASH_START, cluster->namespace), cluster->name);
    return cron_next_spread(&cron, seed >> 24, pass_now(p).unix_time);
}

static void put_time(json_t *state, const char *key, millis time)
{
    json_put(state, time == NEVER ? NULL : json_string(time_text(time)), key);
}

void schedule_expect_next(struct pass *p, json_t *state, millis last_duration)
{
    millis next = next_time(p);
    put_time(state, "overdueTime", next == NEVER ? NEVER : next + GRACE + 2 * last_duration);
}

/* A database that sleeps does not change, so it needs no backups. */
void schedule_follow(struct pass *p, json_t *state)
{
    const struct spec *spec = &cluster_of(p)->spec;
    const char *wanted = spec->backup && !spec->hibernate ? spec->backup->schedule : NULL;
    if (equal(wanted, string_at(state, "schedule")) && (!wanted || string_at(state, "nextTime")))
        return;
    json_put(state, json_string(wanted), "schedule");
    json_put(state, NULL, "nextTime");
    json_put(state, NULL, "overdueTime");
    if (!wanted)
        return;
    put_time(state, "nextTime", next_time(p));
    schedule_expect_next(p, state, 0);
}

/* However many slots have passed meanwhile, one backup stands for them. */
bool schedule_take_slot(struct pass *p, json_t *state)
{
    millis due;
    if (!parse_time(string_at(state, "nextTime"), &due) || !pass_has_come(p, due))
        return false;
    put_time(state, "nextTime", next_time(p));
    return true;
}
