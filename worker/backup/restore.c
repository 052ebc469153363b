/* A new cluster's restore: find the backup before anything else is made, then load it, once. */
#include "worker/backup/backup.h"
#include "worker/pass/record.h"
#include "worker/steps/claims.h"
#include "worker/steps/job.h"

#define FIND_DEADLINE (1 * HOURS)
#define LOAD_DEADLINE (30 * DAYS) /* a transfer that stands still ends by itself */
#define RETRY_PAUSE (5 * MINUTES)
#define START_ANEW "delete the resource, its claims and its identity Secret, or choose another name"

static json_t *state_of(const struct cluster *cluster)
{
    return json_at(cluster->record, "restore");
}

static const json_t *store_of(const struct pass *p)
{
    return json_at(p->cluster->spec, "restore", "s3");
}

bool is_restoring(const struct cluster *cluster)
{
    return state_of(cluster) && !true_at(state_of(cluster), "done");
}

void restore_limit_members(struct pass *p)
{
    struct cluster *cluster = p->cluster;
    if (state_of(cluster) && !cluster->initialised && cluster->engine->backup->founds_alone)
        cluster->components->replicas = 1;
}

/* A failure is tried again in a while: the store may come back, or be mended. */
static enum verdict run_job(struct pass *p, const struct job *job, struct job_outcome *outcome)
{
    TRY(pass_job_once(p, job, outcome));
    if (!outcome->failure)
        return STEP_DONE;
    pass_fail(p, "RestoreFailed", "spec.restore: %s", outcome->failure);
    if (pass_has_come(p, outcome->finished_unix + pass_settling(p, RETRY_PAUSE)))
        pass_delete(p, outcome->job, NULL);
    return STEP_FAILED;
}

static enum verdict find(struct pass *p, const char *source)
{
    const struct cluster *cluster = p->cluster;
    const struct backup_ops *ops = cluster->engine->backup;
    uint64_t means;
    TRY(require_means(p, store_of(p), &means));
    struct errand errand = errand_begin(p, store_of(p), source);
    /* What the database will read by itself is checked here; the rest, as it is loaded. */
    bool reads_all = equal(ops->content, "engine");
    errand_move(&errand, "find",
                json_make("{steps: [find, %p], manifest: {engine: %s, version: %s}}",
                          reads_all ? json_string("check") : NULL, cluster->engine->name,
                          cluster->release.text));
    const json_t *pod = errand_pod(&errand);
    /* It only reads, so a corrected Secret or version may start another at once. */
    const struct job job = { "find-backup", cluster->components, pod,
                             reads_all ? LOAD_DEADLINE : FIND_DEADLINE,
                             .key = hash_text(hash_number(json_digest(pod), means), cluster->uid) };
    struct job_outcome outcome = { 0 };
    TRY(run_job(p, &job, &outcome));
    const char *found = string_at(outcome.result, "location");
    if (!starts_with(found, "s3://") || !strchr(found + strlen("s3://"), '/')) {
        pass_delete(p, outcome.job, NULL); /* its pod is gone, and the answer with it */
        return STEP_WAIT;
    }
    json_put(state_of(cluster), json_string(found), "backup");
    json_put(state_of(cluster), json_string(describe_lack(p, outcome.result)), "lack");
    return record_save(p);
}

static bool has_disks(const struct pass *p)
{
    each_child(child, p->tenant)
        if (child->kind == KIND_CLAIM && child->labelled)
            return true;
    return false;
}

static bool may_hold_data(const struct pass *p)
{
    return has_disks(p) || p->cluster->initialised;
}

/* The record is that of an earlier namesake, which wanted something else. */
static enum verdict change_course(struct pass *p, const char *source)
{
    const struct cluster *cluster = p->cluster;
    if (may_hold_data(p) && is_restoring(cluster))
        return pass_fail(p, "DataExists", "the disks hold an unfinished restore of %s; " START_ANEW,
                         string_at(state_of(cluster), "source"));
    if (may_hold_data(p))
        return pass_fail(p, "DataExists",
                         "spec.restore: the disks hold an earlier cluster's data, which a restore "
                         "never overwrites; " START_ANEW);
    json_put(cluster->record, source ? json_make("{source: %s}", source) : NULL, "restore");
    return record_save(p);
}

enum verdict step_find_backup(struct pass *p, const struct component *none)
{
    const struct cluster *cluster = p->cluster;
    const struct backup_ops *ops = cluster->engine->backup;
    const char *source = string_at(cluster->spec, "restore", "location");
    if (!source && !is_restoring(cluster))
        return STEP_DONE;
    const char *refusal =
        source && ops->why_not_restorable ? ops->why_not_restorable(cluster) : NULL;
    if (refusal)
        return pass_fail(p, REASON_INVALID, "spec.restore: %s", refusal);
    if (p->preview)
        return STEP_DONE;
    if (!equal(source, string_at(state_of(cluster), "source")))
        return change_course(p, source);

    const char *backup = string_at(state_of(cluster), "backup");
    bool is_done = !is_restoring(cluster);
    if (is_done && !p->formed && !has_disks(p))
        return pass_fail(
            p, "RestoreFailed",
            "spec.restore: the identity Secret is of an earlier restore, whose disks are gone; " START_ANEW);
    const char *lack = string_at(state_of(cluster), "lack");
    pass_condition(p, "Restored", is_done, is_done ? "Restored" : "Restoring",
                   textf(cluster, "from %s%s%s", backup ? backup : source, lack ? ", which " : "",
                         lack ? lack : ""));
    return backup ? STEP_DONE : find(p, source);
}

enum verdict step_restore(struct pass *p, const struct component *none)
{
    const struct cluster *cluster = p->cluster;
    const struct backup_ops *ops = cluster->engine->backup;
    const char *backup = string_at(state_of(cluster), "backup");
    if (!is_restoring(cluster)) {
        /* A sidecar would keep its pod running, and so the disk from the member's node. */
        if (state_of(cluster) && !p->formed)
            pass_remove_ended_job(p, "restore");
        return p->writing ? STEP_WAIT : STEP_DONE;
    }
    if (!contains(backup, "/") || !store_of(p) || true_at(cluster->spec, "hibernate"))
        return pass_wait(p, "Restoring", "the restore waits for the cluster to run");
    if (ops->founds_alone)
        TRY(ensure_claim(p, cluster->components->members));
    TRY(require_means(p, store_of(p), &(uint64_t){ 0 }));

    struct errand errand = errand_begin(p, store_of(p), backup);
    ops->load(&errand);
    const struct job job = { "restore",
                             cluster->components,
                             errand_pod(&errand),
                             LOAD_DEADLINE,
                             .key = hash_text(uid_hash(cluster->uid), backup),
                             .reports_progress = true };
    TRY(run_job(p, &job, &(struct job_outcome){ 0 }));
    json_put(state_of(cluster), json_true(), "done");
    record_save(p);
    if (p->writing)
        pass_event(p, "Normal", "Restored", "from %s", backup);
    return p->verdict;
}
