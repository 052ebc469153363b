/*
 * The backup that an upgrade waits for. Operate asks for it in status.backup.upgrade, and the
 * Backup stage takes it like any other:
 *
 *   upgrade: {version, since, generation}    a whole backup that began at `since` or later will do
 */
#include "worker/backup/backup.h"

#define RETRY_PAUSE (5 * MINUTES)
#define FRESH_FOR (1 * HOURS) /* the upgrade may have had to wait for something else since */

static millis time_of(const json_t *object, const char *key)
{
    millis time = 0;
    parse_time(string_at(object, key), &time);
    return time;
}

static millis asked_at(const json_t *state)
{
    return time_of(json_at(state, "upgrade"), "since");
}

static bool has_succeeded(const json_t *state)
{
    return time_of(json_at(state, "lastSuccess"), "startTime") >= asked_at(state);
}

static bool has_failed(const json_t *state)
{
    return time_of(json_at(state, "lastFailure"), "time") >= asked_at(state);
}

/* Times in status are whole seconds, and an earlier attempt must not pass for the next. */
static void ask(struct pass *p)
{
    millis since =
        MAX(p->now.unix_time, time_of(json_at(p->backup, "lastFailure"), "time") + SECONDS);
    p->backup = keep(p->cluster, json_is_object(p->backup) ? json_copy(p->backup) : json_object());
    json_put(p->backup,
             json_make("{version: %s, since: %s, generation: %ld}", p->cluster->wanted.text,
                       keep_text(p->cluster, format_time(since)), p->cluster->generation),
             "upgrade");
}

enum verdict require_backup_before_upgrade(struct pass *p)
{
    const struct cluster *cluster = p->cluster;
    const json_t *state = p->backup;
    if (!json_at(cluster->spec, "backup") || p->paused)
        return STEP_DONE;
    if (!equal(string_at(state, "upgrade", "version"), cluster->wanted.text)) {
        ask(p);
    } else if (has_succeeded(state)) {
        if (p->now.unix_time < time_of(json_at(state, "lastSuccess"), "completionTime") + FRESH_FOR)
            return await_backup(p);
        ask(p);
    } else if (has_failed(state) && !is_backing_up(p)) {
        millis failed_at = time_of(json_at(state, "lastFailure"), "time");
        if (integer_at(state, "upgrade", "generation") != cluster->generation ||
            pass_has_come(p, failed_at + RETRY_PAUSE))
            ask(p);
    }
    if (has_failed(p->backup) && !is_backing_up(p))
        return pass_fail(p, REASON_BACKUP_FAILED,
                         "the upgrade to %s needs a backup first, which has failed: %s",
                         cluster->wanted.text, string_at(state, "lastFailure", "message"));
    return pass_wait(p, REASON_BACKUP, "the upgrade to %s waits for a backup",
                     cluster->wanted.text);
}

void upgrade_follow(struct pass *p, json_t *state)
{
    const struct cluster *cluster = p->cluster;
    if (!json_at(cluster->spec, "backup") || equal(cluster->wanted.text, cluster->release.text) ||
        !equal(cluster->wanted.text, string_at(state, "upgrade", "version")))
        json_put(state, NULL, "upgrade");
}

bool upgrade_wants_backup(struct pass *p, const json_t *state)
{
    return json_at(state, "upgrade") && !has_succeeded(state) && !has_failed(state) &&
           pass_has_come(p, asked_at(state));
}
