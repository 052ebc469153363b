/* When the next backup is due, and when its absence becomes trouble. Both are kept in status. */
#include "drover/cron.h"
#include "worker/backup/backup.h"

#define GRACE (90 * MINUTES) /* so that an hourly schedule may miss one without an alert */

static const char *schedule_of(const struct cluster *cluster)
{
    return string_at(cluster->spec, "backup", "schedule");
}

bool check_backup_spec(const struct cluster *cluster, struct error *error)
{
    const char *timeout = string_at(cluster->spec, "backup", "timeout");
    millis duration;
    if (schedule_of(cluster) && !cron_parse(schedule_of(cluster), &(struct cron){ 0 }, error))
        return error_wrap(error, "spec.backup.schedule");
    if (timeout &&
        (!parse_duration(timeout, &duration) || duration < 10 * SECONDS || duration > 30 * DAYS))
        return error_set(error, "spec.backup.timeout: must be a duration from 10s to 30d");
    return true;
}

static millis next_time(struct pass *p)
{
    struct cron cron;
    if (!cron_parse(schedule_of(p->cluster), &cron, &(struct error){ 0 }))
        return NEVER;
    uint64_t seed = hash_text(hash_text(HASH_START, p->cluster->namespace), p->cluster->name);
    return cron_next_spread(&cron, seed >> 24, p->now.unix_time);
}

static void put_time(struct pass *p, json_t *state, const char *key, millis time)
{
    json_put(state, time == NEVER ? NULL : json_string(keep_text(p->cluster, format_time(time))),
             key);
}

void schedule_expect_next(struct pass *p, json_t *state, millis last_duration)
{
    millis next = schedule_of(p->cluster) ? next_time(p) : NEVER;
    put_time(p, state, "overdueTime", next == NEVER ? NEVER : next + GRACE + 2 * last_duration);
}

/* A database that sleeps does not change, so it needs no backups. */
void schedule_follow(struct pass *p, json_t *state)
{
    const char *wanted = true_at(p->cluster->spec, "hibernate") ? NULL : schedule_of(p->cluster);
    if (equal(wanted, string_at(state, "schedule")) && (!wanted || string_at(state, "nextTime")))
        return;
    json_put(state, json_string(wanted), "schedule");
    json_put(state, NULL, "nextTime");
    json_put(state, NULL, "overdueTime");
    if (!wanted)
        return;
    put_time(p, state, "nextTime", next_time(p));
    schedule_expect_next(p, state, 0);
}

/* However many slots have passed meanwhile, one backup stands for them. */
bool schedule_take_slot(struct pass *p, json_t *state)
{
    millis due;
    if (!parse_time(string_at(state, "nextTime"), &due) || !pass_has_come(p, due))
        return false;
    put_time(p, state, "nextTime", next_time(p));
    return true;
}
