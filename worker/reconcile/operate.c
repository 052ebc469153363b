/* Chooses the one move of a pass. */
#include "worker/backup/backup.h"
#include "worker/ops/ops.h"
#include "worker/pass/record.h"
#include "worker/steps/steps.h"

/* Runs one part of the stage in its own scope. */
static enum verdict run(struct pass *p, const char *step, enum verdict (*part)(struct pass *))
{
    if (p->writing)
        return STEP_WAIT;
    enter_operation(p, step, NULL);
    return pass_leave(p, part(p));
}

/* What needs no permit, or no backup, must not queue behind what waits for one. */
static enum verdict unless_held(const struct pass *p, enum verdict verdict)
{
    bool is_held =
        equal(p->latest.reason, REASON_PERMIT) || equal(p->latest.reason, REASON_BACKUP_FAILED);
    return verdict != STEP_DONE && !p->writing && is_held ? STEP_DONE : verdict;
}

static enum verdict check_counts(struct pass *p)
{
    each_component(c, p->cluster) {
        const char *why = c->role->ops ? c->role->ops->fixed_count : NULL;
        if (why && c->member_count != c->replicas)
            return pass_fail(p, "ScalingRefused", "spec.components.%s.replicas: must stay %d: %s",
                             c->name, c->member_count, why);
    }
    return STEP_DONE;
}

void check_spec_is_safe(struct pass *p)
{
    run(p, "upgrade", check_upgrade);
    run(p, "scale", check_counts);
    run(p, "storage", check_sizes);
}

static enum verdict plan_resize(struct pass *p)
{
    each_component(c, p->cluster) {
        if (!c->role->ops || !c->role->ops->resize || c->member_count == c->replicas)
            continue;
        TRY(require_healthy(p));
        begin_procedure(p, "Resize",
                        json_make("{component: %s, replicas: %d}", c->name, c->replicas));
        return require_journalled(p);
    }
    return STEP_DONE;
}

static bool needs_maintenance(struct pass *p)
{
    const struct engine *engine = p->cluster->engine;
    return !p->paused && p->cluster->initialised && engine->needs_maintenance &&
           p->health.current && engine->needs_maintenance(p);
}

static enum verdict plan_housekeeping(struct pass *p)
{
    if (p->paused || !p->cluster->initialised)
        return STEP_DONE;
    if (needs_maintenance(p))
        begin_procedure(p, "Maintenance", NULL);
    return in_procedure(p, NULL) ? require_journalled(p) : STEP_DONE;
}

/* These stop the database, so nothing else may read its being down as a fault to mend. */
static bool is_exclusive(const struct pass *p)
{
    if (in_procedure(p, "RecoverQuorum") || in_procedure(p, "Resize"))
        return true;
    each_component(c, p->cluster)
        if (c->stopped && in_procedure(p, NULL))
            return true;
    return false;
}

static enum verdict run_procedure_or_cure(struct pass *p)
{
    enum verdict verdict = run_procedure(p);
    bool is_waiting =
        verdict == STEP_WAIT && in_procedure(p, NULL) && !in_procedure(p, "Maintenance");
    if (is_waiting && p->cluster->engine->cure && !is_moving(p->cluster) && needs_maintenance(p))
        run(p, "maintenance", p->cluster->engine->cure);
    return verdict;
}

static enum verdict choose(struct pass *p)
{
    TRY(run(p, "upgrade", steer_upgrade));
    TRY(run(p, "record", follow_spec));
    TRY(run(p, "request", plan_recovery));
    check_spec_is_safe(p);
    /* While any of the spec is refused, working members are left as they are. */
    bool may_disrupt = !p->blocker.stalls;

    TRY(run(p, "restart", release_stateless_pods));
    TRY(run(p, "restart", restart_sick_pods));
    if (is_exclusive(p))
        return run_procedure_or_cure(p);
    TRY(run(p, "hibernate", follow_hibernation));
    if (true_at(p->cluster->spec, "hibernate") && !in_procedure(p, NULL) && !is_moving(p->cluster))
        return run(p, "revise", revise_in_sleep);

    run(p, "replace", plan_replacement);
    run(p, "replace-request", serve_replacement_request);
    /* A shrink waits for health, so it must not keep back the maintenance that would bring it. */
    bool awaits_cure = !is_healthy(&p->health) && needs_maintenance(p);
    TRY(p->writing ? STEP_WAIT
                   : run_moves(p, may_disrupt && !in_procedure(p, NULL) && !awaits_cure));
    if (in_procedure(p, NULL))
        return run_procedure_or_cure(p);
    TRY(unless_held(p, run(p, "request", plan_request)));
    TRY(run(p, "maintenance", plan_housekeeping));
    TRY(unless_held(p, run(p, "rotate", plan_rotation)));
    if (!may_disrupt)
        return run(p, "restart", roll_overdue_renewals);
    TRY(run(p, "scale", plan_resize));
    TRY(unless_held(p, run(p, "upgrade", plan_upgrade)));
    TRY(run(p, "restart", phase_roll));
    /* A cluster asks for one permit at a time. */
    return p->wants_permit ? STEP_WAIT : run(p, "revise", plan_revision);
}

static bool was_ready(const struct pass *p)
{
    const json_t *ready = status_condition(p->status, "Ready");
    return equal(string_at(ready, "status"), "True") &&
           integer_at(p->status, "observedGeneration") == p->cluster->generation;
}

void operate(struct pass *p)
{
    if (!p->record_is_checked || p->writing)
        return;
    if (!journal_is_sound(p->journal))
        p->journal = NULL; /* the record still has all that must not be forgotten */
    bool was_housekeeping = in_procedure(p, "Maintenance");
    struct blocker before = p->blocker;
    choose(p);
    journal_end_long_calls(p);
    /* Housekeeping changes nothing that the spec asks for, so the cluster stays Ready. */
    if ((was_housekeeping || in_procedure(p, "Maintenance")) && was_ready(p) &&
        !p->blocker.stalls && !is_moving(p->cluster))
        p->blocker = before;

    /* Whatever else waits: a full disk may be the reason. */
    run(p, "storage", grow_claims);
    if (p->blocker.reason && !p->blocker.is_passing)
        run(p, "request", mark_queued_requests);
    if (!p->blocker.reason)
        run(p, "pods-ready", wait_for_all_pods);
    journal_close(p);
    if (p->paused)
        p->journal = json_at(p->status, "operation");
}
