/*
 * Moving volumes off a server, and restoring lost copies. Both need the admin shell, which exits
 * with 0 whatever happens: so each hook looks at the topology and runs a Job while it is not right.
 */
#include "worker/engines/seaweedfs/seaweedfs.h"
#include "worker/ops/ops.h"
#include "worker/pipeline/record.h"
#include "worker/steps/job.h"
#include "worker/steps/steps.h"

#define EVACUATE "evacuate"
#define FENCE "fence"
#define RESTART_TIME (5 * MINUTES)

static const char *first_error(struct pass *p, const char *output, const char *otherwise)
{
    for (const char *line = output; !is_empty(line); line += strcspn(line, "\n")) {
        line += strspn(line, "\n> "); /* the prompt */
        if (starts_with(line, "error: "))
            return textf(p->cluster, "%.*s", (int)MIN(strcspn(line, "\r\n"), 300), line);
    }
    return otherwise;
}

/* Always waits: the caller stops asking once the goal is reached. */
static enum verdict run_shell(struct pass *p, const char *name, const char *commands,
                              millis deadline, const char *what_remains)
{
    struct job job = {
        .name = name,
        .like = component_of(p->cluster, &seaweed_master),
        .pod = keep(p->cluster, seaweed_shell_pod(p->cluster, commands)),
        .deadline = deadline,
    };
    const char *output;
    TRY(pass_job(p, &job, &output));
    return pass_job_again(p, &job, first_error(p, output, what_remains));
}

static enum verdict restore_copies(struct pass *p)
{
    return run_shell(p, "repair", "volume.fix.replication -apply -doDelete=false", 1 * HOURS,
                     "copies are still missing");
}

static bool can_repair(const struct pass *p)
{
    return true_at(p->health.facts, "canRepair");
}

static enum verdict require_all_copies(struct pass *p, const struct member *m)
{
    if (!integer_at(p->health.facts, "lacking"))
        return STEP_DONE;
    if (can_repair(p))
        return restore_copies(p);
    return pass_wait(p, "NoRoom", "without %s, copies are missing and have nowhere to go", m->name);
}

/* Only then does the topology show every copy that `m` does not hold. */
static enum verdict require_others_listed(struct pass *p, const struct member *m)
{
    TRY(require_available(p));
    if (!json_at(p->health.facts, "volumes"))
        return require_healthy(p); /* says why the topology is unknown */
    const struct member *absent = seaweed_absent_server(p, m);
    return absent ? pass_wait(p, "Unhealthy", "the masters do not list %s", absent->name)
                  : STEP_DONE;
}

static enum verdict evacuate(struct pass *p, const struct member *m)
{
    /* What an interrupted move leaves behind would block the next. */
    if (health_says(&p->health, m, "surplus"))
        return run_shell(p, "trim", "volume.fix.replication -apply", 1 * HOURS,
                         "surplus copies remain");
    /* While a volume moves, its bucket gets a new one, which may land on this very server. */
    const char *once =
        textf(p->cluster, "volumeServer.evacuate -node %s -apply", seaweed_address(m));
    return run_shell(p, EVACUATE, textf(p->cluster, "%s\n%s\n%s", once, once, once), 12 * HOURS,
                     textf(p->cluster, "%s still holds volumes", m->name));
}

/* A fenced server gets no new volumes. Its own status omits EC shards, hence the note. */
static enum verdict fence(struct pass *p, const struct member *m)
{
    TRY(journal_note(p, "seenEmpty", json_string(m->pod->uid)));
    return run_shell(p, FENCE,
                     textf(p->cluster, "volumeServer.leave -node %s -apply", seaweed_address(m)),
                     2 * MINUTES, textf(p->cluster, "the masters still list %s", m->name));
}

static enum verdict ask_if_fenced(struct pass *p, const struct member *m, bool *fenced)
{
    const struct answer *answer;
    TRY(seaweed_get(p, m, "/healthz", &answer));
    *fenced = !answer->failure && answer->status == 503;
    return STEP_DONE;
}

/* Nothing but a restart takes a fence back. */
static enum verdict lift_fence(struct pass *p, const struct member *m)
{
    TRY(seaweed_suspect_last_copy(p, m)); /* the masters have not seen what it holds now */
    if (!equal(string_at(m->record, "restart"), m->pod->uid)) {
        json_put(m->record, json_string(m->pod->uid), "restart");
        return record_save(p);
    }
    TRY(restart_pod_now(p, m));
    return pass_wait(p, "Progressing", "%s must restart to take volumes again", m->name);
}

static enum verdict prove_empty(struct pass *p, const struct member *m)
{
    bool fenced;
    TRY(ask_if_fenced(p, m, &fenced));
    if (!fenced) /* unlisted is not empty */
        return pass_wait(p, "Unhealthy", "the masters do not list %s", m->name);
    const struct answer *answer;
    TRY(seaweed_get(p, m, "/status", &answer));
    const json_t *volumes = json_at(answer_json(p, answer), "Volumes");
    if (!json_is_null(volumes) && !json_is_array(volumes))
        return pass_wait(p, "Unhealthy", "%s does not list its volumes: %s", m->name,
                         answer_summary(p, answer));
    if (json_array_size(volumes) ||
        !equal(json_string_value(journal_noted(p, "seenEmpty")), m->pod->uid))
        return lift_fence(p, m);
    return require_all_copies(p, m);
}

static enum verdict empty_running_server(struct pass *p, const struct member *m)
{
    TRY(pass_await_job(p, EVACUATE));
    TRY(pass_await_job(p, FENCE));
    TRY(require_others_listed(p, m));
    if (!health_says(&p->health, m, "healthy"))
        return prove_empty(p, m);
    if (!integer_at(p->health.members, m->name, "holds"))
        return fence(p, m);
    if (health_says(&p->health, m, "stuck"))
        return pass_fail(p, "NoRoom",
                         "the volumes of %s have nowhere to go; add a volume server first",
                         m->name);
    return evacuate(p, m);
}

static bool may_be_irreplaceable(const struct member *m)
{
    const struct child *claim = m->claim;
    bool has_disk =
        claim && claim->claim.bound && !claim->claim.lost && !claim->deleting_since_unix;
    return has_disk && (seaweed_may_hold_last_copy(m) ||
                        copies_of(seaweed_replication(m->component->cluster)) == 1);
}

static enum verdict require_dispensable(struct pass *p, const struct member *m)
{
    TRY(require_others_listed(p, m));
    if (health_says(&p->health, m, "healthy"))
        return pass_wait(p, "Progressing", "the masters still list %s", m->name);
    if (!may_be_irreplaceable(m))
        return STEP_DONE;

    const char *why = textf(p->cluster,
                            "%s is down and may hold the only copy of a volume; bring it back, or "
                            "delete claim %s to give that up",
                            m->name, m->claim->name);
    millis since = m->pod ? MAX(pod_unready_since(&m->pod->pod), m->pod->deleting_since_unix) : 0;
    bool may_be_restarting = !m->pod || !pass_has_come(p, since + pass_settling(p, RESTART_TIME));
    return may_be_restarting ? pass_wait(p, "LastCopy", "%s", why)
                             : pass_fail(p, "LastCopy", "%s", why);
}

static enum verdict drain(struct pass *p, const struct member *m)
{
    if (member_is_reachable(m))
        return empty_running_server(p, m);
    TRY(require_dispensable(p, m));
    return require_all_copies(p, m);
}

static enum verdict undrain(struct pass *p, const struct member *m)
{
    TRY(pass_await_job(p, FENCE));
    bool fenced;
    TRY(ask_if_fenced(p, m, &fenced));
    return fenced ? lift_fence(p, m) : STEP_DONE;
}

static enum verdict evict(struct pass *p, const struct member *m)
{
    if (member_is_reachable(m))
        return true_at(m->record, "requested")
                   ? empty_running_server(p, m)
                   : pass_wait(p, "Progressing", "%s is running again", m->name);
    TRY(require_dispensable(p, m));
    /* Copies that have no place on the others will have one on its successor. */
    return can_repair(p) ? restore_copies(p) : STEP_DONE;
}

const struct member_ops seaweed_volume_ops = {
    .joined = seaweed_await_member,
    .drain = drain,
    .undrain = undrain,
    .evict = evict,
};

/* A server that is only away brings its copies back itself. */
bool seaweed_needs_maintenance(struct pass *p)
{
    return can_repair(p) && !seaweed_absent_server(p, NULL);
}

enum verdict seaweed_repair(struct pass *p)
{
    if (!p->health.current)
        return require_fresh_health(p);
    return seaweed_needs_maintenance(p) ? restore_copies(p) : STEP_DONE;
}

const struct phase seaweed_maintenance[] = {
    { "restore-copies", seaweed_repair },
    { 0 },
};
