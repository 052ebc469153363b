/* One DroverRollout: how far it has come, and the clusters that hold its permits. */
#include "cli/status/views.h"
#include "drover/budget.h"

static void draw_permits(struct screen *screen, const json_t *permits, millis now_unix)
{
    struct table table = table_new("CLUSTER", "STATE", "FOR", "CAUSE");
    each_of(state, "Permitted", "Soaking", "Failed") {
        each_field(uid, permit, permits) {
            if (!equal(string_at(permit, "state"), state))
                continue;
            text_cell(&table, PLAIN, string_at(permit, "cluster"));
            cell(&table, equal(state, "Failed") ? BAD : BUSY, "%s%s", state,
                 true_at(permit, "canary") ? " (canary)" : "");
            text_cell(&table, PLAIN, age_at(now_unix, permit, "since"));
            text_cell(&table, PLAIN, string_at(permit, "message"));
        }
    }
    draw_section(screen, &table);
}

bool rollout_is_seen(const json_t *rollout)
{
    const char *resume = string_at(rollout, "metadata", "annotations", ANNOTATION_RESUME);
    return string_at(rollout, "status", "phase") &&
           (!resume || equal(resume, string_at(rollout, "status", "resumed"))) &&
           integer_at(rollout, "status", "observedGeneration") ==
               integer_at(rollout, "metadata", "generation");
}

void draw_rollout(struct screen *screen, const json_t *rollout, millis now_unix)
{
    const json_t *status = json_at(rollout, "status");
    const char *name = string_at(rollout, "metadata", "name"), *phase = string_at(status, "phase");
    const char *message = string_at(status, "message");
    say(screen, BOLD, "%s: ", name);
    if (!rollout_is_seen(rollout)) {
        say_line(screen, BUSY, "no leader has seen this spec yet; if this lasts, run drover fleet");
        return;
    }
    say(screen, equal(phase, "Halted") ? BAD : equal(phase, "Idle") ? GOOD : BUSY, "%s", phase);
    say_wrapped(screen, PLAIN, "%s", message ? textf(": %s", message) : "");

    long done = integer_at(status, "succeeded"), busy = integer_at(status, "inProgress");
    long waiting = integer_at(status, "waiting"), failed = integer_at(status, "failed");
    long total = done + busy + waiting + failed;
    if (total) {
        say_progress(screen, done, total);
        say(screen, PLAIN, " %ld of %ld done, %ld in progress, %ld waiting, %ld failed; ", done,
            total, busy, waiting, failed);
    }
    say_line(screen, PLAIN, "%ld selected", (long)integer_at(status, "selected"));
    draw_permits(screen, json_at(status, "permits"), now_unix);
    if (true_at(status, "halted")) {
        say(screen, BOLD, "Cure: ");
        say_wrapped(
            screen, PLAIN,
            "Mend or revert the failed clusters. To go on regardless: drover rollout resume %s",
            name);
    }
}
