/* The Backup stage: one at a time, from its promise in status.backup to its outcome there. */
#include <time.h>

#include "drover/scan.h"
#include "worker/backup/backup.h"
#include "worker/ops/requests.h"
#include "worker/steps/job.h"

#define JOB_NAME "backup"
#define DEFAULT_TIMEOUT (12 * HOURS)
#define PATIENCE (15 * MINUTES) /* with a quota or a webhook that refuses the Job */
#define BREATHER (20 * SECONDS)
#define MOST_LISTED 32
#define REASON_INCOMPLETE "BackupIncomplete"

static const json_t *spec_of(const struct pass *p)
{
    return json_at(p->cluster->spec, "backup");
}

static const char *stamp_of(struct pass *p, millis unix_time, const char *pattern_end)
{
    char text[32];
    struct tm fields;
    strftime(text, sizeof text, "%Y%m%dT%H%M%SZ",
             gmtime_r(&(time_t){ unix_time / SECONDS }, &fields));
    return textf(p->cluster, "%.*s", (int)strcspn(text, pattern_end), text);
}

/*
 * A namesake, here or in another Kubernetes cluster, has another uid. A database that begins again
 * on an empty disk is another incarnation too, so that its backups do not push out the good ones.
 */
static const char *own_location(struct pass *p)
{
    const struct cluster *cluster = p->cluster;
    const char *prefix = string_at(spec_of(p), "s3", "prefix");
    prefix = prefix ? prefix + strspn(prefix, "/") : "";
    auto_free char *created =
        scan_string(scan_at(span_of(p->tenant->resource->text), "metadata", "creationTimestamp"));
    millis birth = 0;
    parse_time(created, &birth);
    const struct backup_ops *ops = cluster->engine->backup;
    const char *disk = ops->sole_disk ? ops->sole_disk(cluster) : NULL;
    return textf(cluster, "s3://%s/%s%s%s/%s/%s-%.8s%s%.8s", string_at(spec_of(p), "s3", "bucket"),
                 prefix, !*prefix || ends_with(prefix, "/") ? "" : "/", cluster->namespace,
                 cluster->name, stamp_of(p, birth, "T"), cluster->uid, disk ? "-" : "",
                 disk ? disk : "");
}

static json_t *now_text(struct pass *p)
{
    return json_string(keep_text(p->cluster, format_time(p->now.unix_time)));
}

static void promise(struct pass *p, json_t *state, const struct document *request)
{
    uint64_t noise =
        hash_number(uid_hash(request ? request->uid : p->cluster->uid), p->now.unix_time);
    json_put(state,
             json_make("{location: %s/%s-%s, startTime: %p, request: %s, requestUID: %s}",
                       string_at(state, "location"), stamp_of(p, p->now.unix_time, ""),
                       textf(p->cluster, "%06x", (unsigned)(noise >> 40)), now_text(p),
                       request ? request->name : NULL, request ? request->uid : NULL),
             "running");
}

static bool can_start(const struct pass *p)
{
    each_component(c, p->cluster)
        if (c->stopped && c->member_count)
            return false;
    return p->formed && !is_restoring(p->cluster);
}

/* Slots that follow without a gap would starve the work that waits for a backup's end. */
static bool gives_way(struct pass *p, const json_t *state)
{
    millis ended = 0;
    if (!parse_time(string_at(state, "lastFailure", "time"), &ended))
        parse_time(string_at(state, "lastSuccess", "completionTime"), &ended);
    return (p->journal || p->blocker.reason) && !pass_has_come(p, ended + BREATHER);
}

static enum verdict start(struct pass *p, json_t *state)
{
    /* Pruning waits for the cluster to converge, which may wait for a claim that the Job's pod
     * holds. */
    pass_remove_ended_job(p, JOB_NAME);
    if (p->writing)
        return STEP_WAIT;
    const struct document *request = oldest_backup_request(p);
    if (request && !spec_of(p))
        return set_request_phase(p, request, "Failed", "Refused",
                                 "spec.backup is not set, so there is nowhere to put it", NULL);
    const struct backup_ops *ops = p->cluster->engine->backup;
    const char *refusal = spec_of(p) && ops->why_not_now ? ops->why_not_now(p->cluster) : NULL;
    if (refusal)
        return request ? set_request_phase(p, request, "Failed", "Refused", refusal, NULL)
                       : STEP_DONE;
    if (!spec_of(p) || !can_start(p))
        return request ? set_request_phase(p, request, "Pending", "Queued",
                                           "the database is not running", NULL)
                       : STEP_DONE;
    if (request)
        TRY(accept_request(p, request));
    if (request || (!gives_way(p, state) && schedule_take_slot(p, state)) ||
        upgrade_wants_backup(p, state))
        promise(p, state, request);
    return STEP_DONE;
}

static const json_t *build_pod(struct pass *p, const char *location)
{
    const struct cluster *cluster = p->cluster;
    const struct backup_ops *ops = cluster->engine->backup;
    bool verify = true_at(spec_of(p), "verify");
    struct errand errand = errand_begin(p, json_at(spec_of(p), "s3"), location);
    errand_move(&errand, "begin",
                json_make("{steps: [begin], manifest: {engine: %s, version: %s, namespace: %s,"
                          " name: %s, content: %s, caveat: %s}}",
                          cluster->engine->name, cluster->release.text, cluster->namespace,
                          cluster->name, ops->content, ops->caveat));
    ops->save(&errand, verify);
    bool checks_digests = verify && equal(ops->verified, "Digests");
    errand_move(&errand, "commit",
                json_make("{steps: [%p, commit], keep: %ld, verified: %s}",
                          checks_digests ? json_string("check") : NULL,
                          (long)integer_at(spec_of(p), "keep"), verify ? ops->verified : "No"));
    return errand_pod(&errand);
}

static const char *id_of(const json_t *running)
{
    const char *slash = string_at(running, "location");
    slash = slash ? strrchr(slash, '/') : NULL;
    return slash ? slash + 1 : NULL;
}

bool is_backing_up(const struct pass *p)
{
    return id_of(json_at(p->backup, "running"));
}

enum verdict await_backup(struct pass *p)
{
    if (!is_backing_up(p))
        return STEP_DONE;
    return pass_wait(p, REASON_BACKUP, "backup %s has yet to end",
                     id_of(json_at(p->backup, "running")));
}

static millis start_of(const struct pass *p, const json_t *running)
{
    millis began = p->now.unix_time;
    parse_time(string_at(running, "startTime"), &began);
    return began;
}

static enum verdict run_job(struct pass *p, const json_t *running, struct job_outcome *outcome)
{
    struct job job = { JOB_NAME, p->cluster->components, .deadline = DEFAULT_TIMEOUT,
                       .key = hash_text(uid_hash(p->cluster->uid), id_of(running)),
                       .reports_progress = string_at(running, "request") };
    if (!job_exists(p, &job)) {
        /* status may be edited: its text must not choose where to write, and what to prune. */
        const char *expected = textf(p->cluster, "%s/%s", own_location(p), id_of(running));
        if (!spec_of(p) || !equal(expected, string_at(running, "location"))) {
            outcome->failure = "spec.backup changed before the backup could start";
            return STEP_DONE;
        }
        if (require_means(p, json_at(spec_of(p), "s3"), &(uint64_t){ 0 }) != STEP_DONE) {
            outcome->failure =
                equal(p->latest.reason, "MissingReference") ? p->latest.message : NULL;
            return outcome->failure ? STEP_DONE : p->verdict;
        }
        parse_duration(string_at(spec_of(p), "timeout"), &job.deadline);
        const char *cause = string_at(running, "message");
        if (cause && pass_has_come(p, start_of(p, running) + MIN(job.deadline, PATIENCE))) {
            outcome->failure = textf(p->cluster, "it has no Job: %s", cause);
            return STEP_DONE;
        }
        job.pod = build_pod(p, expected);
    }
    return pass_job_once(p, &job, outcome);
}

/* The Job's words are untrusted: only what is well-formed reaches status. */
static json_t *read_success(struct pass *p, const json_t *running, const json_t *result)
{
    const char *checksum = string_at(result, "checksum"), *verified = string_at(result, "verified");
    bool is_known = is_listed((const char *const[]){ "Restore", "Digests", "No", NULL }, verified);
    return keep(
        p->cluster,
        json_make(
            "{location: %s, size: %p, checksum: %s, verified: %s}", string_at(running, "location"),
            json_is_integer(json_at(result, "size")) ? json_share(json_at(result, "size")) : NULL,
            checksum && strlen(checksum) < 80 ? checksum : NULL, is_known ? verified : NULL));
}

static const char *describe_success(struct pass *p, const json_t *success)
{
    const char *verified = string_at(success, "verified"),
               *caveat = p->cluster->engine->backup->caveat;
    return textf(p->cluster, "the backup is complete%s%s%s",
                 equal(verified, "Restore") ? ", and was proved by restoring it"
                 : equal(verified, "Digests")
                     ? ", and its digests were checked, but it was not restored"
                     : "",
                 caveat ? "; " : "", caveat ? caveat : "");
}

/* As the Job's retention does: a backup takes no place from one that lacks fewer files. */
static bool is_kept(const struct pass *p, const json_t *newer, const json_t *backup)
{
    json_int_t keep = integer_at(spec_of(p), "keep"), rivals = 0;
    each_element(other, newer)
        rivals += integer_at(other, "unreadable") <= integer_at(backup, "unreadable");
    return json_array_size(newer) < MOST_LISTED && (!keep || rivals < keep);
}

static void note_recent(struct pass *p, json_t *state, const json_t *saved, json_int_t unreadable)
{
    const json_t *running = json_at(state, "running");
    if (!starts_with(string_at(running, "location"),
                     textf(p->cluster, "%s/", string_at(state, "location"))))
        return;
    json_t *recent = json_make("[{id: %s, size: %p, verified: %s, unreadable: %p}]", id_of(running),
                               json_share(json_at(saved, "size")), string_at(saved, "verified"),
                               unreadable ? json_integer(unreadable) : NULL);
    each_element(older, json_at(state, "recent"))
        if (is_kept(p, recent, older))
            json_array_append(recent, older);
    json_put(state, recent, "recent");
}

static void note_success(struct pass *p, json_t *state, json_t *success)
{
    const json_t *running = json_at(state, "running");
    json_put(success, json_share(json_at(running, "startTime")), "startTime");
    json_put(success, now_text(p), "completionTime");
    json_put(state, json_share(success), "lastSuccess");
    json_put(state, NULL, "lastFailure");
    schedule_expect_next(p, state, MAX(p->now.unix_time - start_of(p, running), 0));
}

/* A backup that lacks files is kept, but is no success: the alerts go on. */
static enum verdict conclude(struct pass *p, json_t *state, const struct document *request,
                             const struct job_outcome *outcome)
{
    const json_t *running = json_at(state, "running");
    const char *location = string_at(running, "location");
    json_t *saved = outcome->failure ? NULL : read_success(p, running, outcome->result);
    const char *lack = describe_lack(p, outcome->result);
    const char *message = !saved ? outcome->failure
                          : lack ? textf(p->cluster, "the backup %s; the rest is saved", lack)
                                 : describe_success(p, saved);
    const char *trouble = !saved ? REASON_BACKUP_FAILED : lack ? REASON_INCOMPLETE : NULL;
    if (request)
        TRY(set_request_phase(p, request, saved ? "Succeeded" : "Failed",
                              trouble ? trouble : "Completed", message, saved));
    pass_event(p, trouble ? "Warning" : "Normal", trouble ? trouble : "BackedUp", "%s: %s",
               location, message);
    if (string_at(outcome->result, "warning"))
        pass_event(p, "Warning", "RetentionFailed", "%.600s",
                   string_at(outcome->result, "warning"));
    if (saved)
        note_recent(p, state, saved, lack ? integer_at(outcome->result, "unreadable", "count") : 0);
    if (trouble)
        json_put(state,
                 json_make("{time: %p, message: %s, location: %s}", now_text(p), message,
                           saved ? location : NULL),
                 "lastFailure");
    else
        note_success(p, state, saved);
    json_put(state, NULL, "running");
    return STEP_DONE;
}

static enum verdict follow(struct pass *p, json_t *state)
{
    const json_t *running = keep(p->cluster, json_share(json_at(state, "running")));
    const struct document *request =
        open_request(p, string_at(running, "request"), string_at(running, "requestUID"));
    struct job_outcome outcome = { 0 };
    if (run_job(p, running, &outcome) != STEP_DONE) {
        if (p->writing || p->latest.is_passing || !p->latest.reason)
            return STEP_WAIT;
        bool is_progress =
            request && equal(p->latest.reason, "JobRunning"); /* the request shows it */
        json_put(state, is_progress ? NULL : json_string(p->latest.message), "running", "message");
        if (request)
            set_request_phase(p, request, "Running", "Started", p->latest.message, NULL);
        return STEP_WAIT;
    }
    return conclude(p, state, request, &outcome);
}

/* The Secrets are looked up long before a slot needs them. Until they are, the condition stands. */
static void judge(struct pass *p, const json_t *state)
{
    const json_t *failure = json_at(state, "lastFailure"), *success = json_at(state, "lastSuccess");
    if (!spec_of(p)) {
        pass_condition(p, "BackedUp", false, "NotConfigured", "spec.backup is not set");
        return;
    }
    pass_enter(p, "backup", HASH_START);
    if (pass_leave(p, require_means(p, json_at(spec_of(p), "s3"), &(uint64_t){ 0 })) != STEP_DONE) {
        if (equal(p->latest.reason, "MissingReference"))
            pass_condition(p, "BackedUp", false, "MissingReference",
                           textf(p->cluster, "spec.backup: %s", p->latest.message));
    } else if (failure) {
        pass_condition(p, "BackedUp", false,
                       json_at(failure, "location") ? REASON_INCOMPLETE : REASON_BACKUP_FAILED,
                       string_at(failure, "message"));
    } else if (success) {
        pass_condition(p, "BackedUp", true, "Completed", describe_success(p, success));
    } else {
        bool never = json_at(state, "schedule") && !json_at(state, "nextTime");
        pass_condition(p, "BackedUp", false, "NoBackupYet",
                       never ? "no backup has been taken, and the schedule's day never comes"
                             : "no backup has been taken yet");
    }
}

static void run_stage(struct pass *p, json_t *state)
{
    if (spec_of(p) && p->formed && !equal(string_at(state, "location"), own_location(p))) {
        json_put(state, json_string(own_location(p)), "location");
        json_put(state, NULL, "recent");
    }
    if (p->formed)
        schedule_follow(p, state);
    upgrade_follow(p, state);
    if (!id_of(json_at(state, "running"))) {
        json_put(state, NULL, "running");
        pass_enter(p, "backup", HASH_START);
        pass_leave(p, start(p, state));
    } else {
        pass_enter(p, "backup", hash_text(HASH_START, id_of(json_at(state, "running"))));
        pass_leave(p, follow(p, state));
    }
}

void back_up(struct pass *p)
{
    if (p->writing || p->paused || !p->identity ||
        (!spec_of(p) && !p->backup && !p->tenant->operations))
        return;
    json_t *state =
        keep(p->cluster, json_is_object(p->backup) ? json_deep_copy(p->backup) : json_object());
    struct blocker before = p->blocker;
    run_stage(p, state);
    if (json_object_size(state))
        p->backup = state; /* Report stores it at once */
    if (p->backup || spec_of(p))
        judge(p, state);
    p->blocker = before;
}
