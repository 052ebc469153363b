/* Safety revisions: the one change that a new Drover brings to running clusters unasked. */
#include "worker/ops/ops.h"
#include "worker/pass/record.h"
#include "worker/steps/steps.h"

const struct phase *revision_procedure(const struct engine *engine)
{
    static const struct phase rolling[] = {
        { "adopt", phase_adopt_revision },
        { "roll", phase_roll },
        { 0 },
    };
    return engine->safety.procedure ? engine->safety.procedure : rolling;
}

enum verdict phase_adopt_revision(struct pass *p)
{
    if (p->cluster->revision == BUILDER_REVISION)
        return STEP_DONE;
    json_put(p->cluster->record, json_integer(BUILDER_REVISION), "revision");
    return record_save(p);
}

enum verdict revise_in_sleep(struct pass *p)
{
    return lacks_safety_revision(p->cluster) ? phase_adopt_revision(p) : STEP_DONE;
}

static enum verdict begin_revision(struct pass *p)
{
    const struct engine *engine = p->cluster->engine;
    const char *change = textf(p->cluster, "safety revision %d", engine->safety.revision);
    TRY(require_unasked_permit(p, change, NEVER));
    TRY(require_healthy(p));
    begin_procedure(p, "Revise", NULL);
    pass_event(p, "Normal", "Revising", "restarting for a safety revision that %s",
               engine->safety.what);
    return require_journalled(p);
}

enum verdict plan_revision(struct pass *p)
{
    /* It comes last, so that it never stands in the way of what was asked for, or of a cure. */
    if (!lacks_safety_revision(p->cluster) || p->paused || p->blocker.reason ||
        !is_healthy(&p->health))
        return STEP_DONE;
    TRY(wait_for_all_pods(p));
    return begin_revision(p);
}

void judge_revision(struct pass *p)
{
    if (lacks_safety_revision(p->cluster) || in_procedure(p, "Revise"))
        pass_condition(p, "Revised", false, "SafetyRevisionPending",
                       textf(p->cluster,
                             "its pods have yet to restart for a safety revision that %s",
                             p->cluster->engine->safety.what));
    else
        pass_drop_condition(p, "Revised");
}
