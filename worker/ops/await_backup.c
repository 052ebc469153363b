/*
 * The backup that an upgrade waits for. Operate asks for it in status.backup.upgrade, and the
 * Backup stage takes it like any other:
 *
 *   upgrade: {version, since, generation}    a whole backup that began at `since` or later will do
 */
#include "worker/ops/internal.h"

#define RETRY_PAUSE (5 * MINUTES)
#define FRESH_FOR (1 * HOURS) /* the upgrade may have had to wait for something else since */

const char *running_backup(const json_t *state)
{
    const char *slash = string_at(state, "running", "location");
    slash = slash ? strrchr(slash, '/') : NULL;
    return slash ? slash + 1 : NULL;
}

struct outcome await_backup(struct pass *p)
{
    const char *id = running_backup(cluster_of(p)->backup);
    return id ? waiting(REASON_AWAITING_BACKUP, "backup %s has yet to end", id) : DONE;
}

static millis asked_at(const json_t *state)
{
    return time_of(string_at(state, "upgrade", "since"));
}

static bool has_succeeded(const json_t *state)
{
    return time_of(string_at(state, "lastSuccess", "startTime")) >= asked_at(state);
}

static bool has_failed(const json_t *state)
{
    return time_of(string_at(state, "lastFailure", "time")) >= asked_at(state);
}

/* Times in status are whole seconds, and an earlier attempt must not pass for the next. */
static void ask(struct pass *p)
{
    struct cluster *cluster = cluster_of(p);
    millis since = MAX(pass_now(p).unix_time,
                       time_of(string_at(cluster->backup, "lastFailure", "time")) + SECONDS);
    cluster->backup =
        keep(json_is_object(cluster->backup) ? json_copy(cluster->backup) : json_object());
    json_put(cluster->backup,
             json_make("{version: %s, since: %s, generation: %ld}", cluster->wanted.text,
                       time_text(since), cluster->generation),
             "upgrade");
}

struct outcome require_backup_before_upgrade(struct pass *p)
{
    const struct cluster *cluster = cluster_of(p);
    const json_t *state = cluster->backup;
    if (!cluster->spec.backup || cluster->paused)
        return DONE;
    if (!equal(string_at(state, "upgrade", "version"), cluster->wanted.text)) {
        ask(p);
    } else if (has_succeeded(state)) {
        if (pass_now(p).unix_time <
            time_of(string_at(state, "lastSuccess", "completionTime")) + FRESH_FOR)
            return await_backup(p);
        ask(p);
    } else if (has_failed(state) && !running_backup(cluster->backup)) {
        millis failed_at = time_of(string_at(state, "lastFailure", "time"));
        if (integer_at(state, "upgrade", "generation") != cluster->generation ||
            pass_has_come(p, failed_at + RETRY_PAUSE))
            ask(p);
    }
    if (has_failed(cluster->backup) && !running_backup(cluster->backup))
        return stalled(REASON_BACKUP_FAILED,
                       "the upgrade to %s needs a backup first, which has failed: %s",
                       cluster->wanted.text, string_at(state, "lastFailure", "message"));
    return waiting(REASON_AWAITING_BACKUP, "the upgrade to %s waits for a backup",
                   cluster->wanted.text);
}

void upgrade_follow(struct pass *p, json_t *state)
{
    const struct cluster *cluster = cluster_of(p);
    if (!cluster->spec.backup || equal(cluster->wanted.text, cluster->release.text) ||
        !equal(cluster->wanted.text, string_at(state, "upgrade", "version")))
        json_put(state, NULL, "upgrade");
}

bool upgrade_wants_backup(struct pass *p, const json_t *state)
{
    return json_at(state, "upgrade") && !has_succeeded(state) && !has_failed(state) &&
           pass_has_come(p, asked_at(state));
}
