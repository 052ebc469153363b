/*
 * A cluster that is quarantined, or that a daemon holds only in part, is parked: its pass says so
 * and looks at nothing else. The write is a patch, since the rest of the status is unknown.
 */
#include "drover/scan.h"
#include "worker/reconcile/stages.h"

static json_t *build_patch(const struct pass *p, const char *reason, const char *message)
{
    int64_t generation = cluster_of(p)->generation;
    /* Nobody asks the database, so nobody can say that it is available. */
    json_t *conditions = json_make(
        "[{type: Ready, status: 'False', message: %s}, {type: Stalled, status: 'True', message: %s},"
        " {type: Reconciling, status: 'False', message: ''},"
        " {type: Available, status: Unknown, message: ''}]",
        message, message);
    each_element(condition, conditions)
        json_object_update_new(
            condition, json_make("{reason: %s, lastTransitionTime: %s, observedGeneration: %ld}",
                                 reason, time_text(pass_now(p).unix_time), generation));
    return json_make(
        "{status: {observedGeneration: %ld, phase: Stalled, waitingFor: %s, conditions: %p}}",
        generation, message, conditions);
}

const char *withheld(const struct pass *p, const char *field)
{
    return keep_text(scan_string(scan_at(resource_text(pass_state(p)), "withheld", field)));
}

bool park(struct pass *p)
{
    const struct cluster *cluster = cluster_of(p);
    const char *reason = withheld(p, "reason");
    const char *message = reason ? withheld(p, "message") : pass_state(p)->parked_for;
    if (!pass_state(p)->resource || !message)
        return false;
    reason = reason ? reason : reason_names[REASON_PAST_LIMIT];
    bool is_said =
        equal(string_at(status_condition(cluster->status, "Ready"), "message"), message) &&
        integer_at(cluster->status, "observedGeneration") == cluster->generation;
    if (!is_said && has_written(pass_patch_resource(p, build_patch(p, reason, message))))
        pass_event(p, "Warning", reason, "%s", message);
    return true;
}
