/* One DroverRollout: how far it has come, and the clusters that hold its permits. */
#include "cli/status/views.h"
#include "drover/budget.h"

static void draw_permits(struct screen *screen, const json_t *permits, millis now_unix)
{
    static const char *const states[] = { "Permitted", "Soaking", "Failed" };
    if (!json_object_size(permits))
        return;
    auto_table table = table_new("CLUSTER", "STATE", "FOR", "CAUSE");
    for (size_t i = 0; i < ARRAY_LEN(states); i++) {
        each_field(uid, permit, permits) {
            if (!equal(string_at(permit, "state"), states[i]))
                continue;
            text_cell(&table, PLAIN, string_at(permit, "cluster"));
            cell(&table, equal(states[i], "Failed") ? BAD : BUSY, "%s%s", states[i],
                 true_at(permit, "canary") ? " (canary)" : "");
            text_cell(&table, PLAIN, age_text(time_since(string_at(permit, "since"), now_unix)));
            text_cell(&table, PLAIN, string_at(permit, "message"));
        }
    }
    end_line(screen);
    say_table(screen, &table);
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
    say_wrapped(screen, PLAIN, "%s%s", message ? ": " : "", message ? message : "");

    long done = (long)integer_at(status, "succeeded"),
         busy = (long)integer_at(status, "inProgress");
    long waiting = (long)integer_at(status, "waiting"), failed = (long)integer_at(status, "failed");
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
