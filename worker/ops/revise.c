/* Safety revisions: the one change that a new Drover brings to running clusters unasked. */
#include "worker/ops/internal.h"

struct outcome phase_adopt_revision(struct pass *p)
{
    cluster_of(p)->record->revision = BUILDER_REVISION;
    return record_save(p);
}

struct outcome revise_in_sleep(struct pass *p)
{
    return lacks_safety_revision(cluster_of(p)) ? phase_adopt_revision(p) : DONE;
}

struct outcome plan_revision(struct pass *p)
{
    struct cluster *cluster = cluster_of(p);
    /* It comes last, so that it never stands in the way of what was asked for, or of a cure. */
    if (!lacks_safety_revision(cluster) || cluster->paused || !is_done(pass_blocker(p).outcome) ||
        !is_healthy(&cluster->health))
        return DONE;
    TRY(wait_for_all_pods(p));
    TRY(require_unasked_permit(p, textf("safety revision %d", cluster->engine->safety.revision),
                               NEVER));
    TRY(require_healthy(p));
    pass_event(p, "Normal", "Revising", "restarting for a safety revision that %s",
               cluster->engine->safety.what);
    return begin_procedure(p, (struct journal){ .procedure = PROCEDURE_REVISE });
}

void judge_revision(struct pass *p)
{
    if (lacks_safety_revision(cluster_of(p)) || in_procedure(p, PROCEDURE_REVISE))
        pass_condition(p, "Revised", false, "SafetyRevisionPending",
                       textf("its pods have yet to restart for a safety revision that %s",
                             cluster_of(p)->engine->safety.what));
    else
        pass_drop_condition(p, "Revised");
}
