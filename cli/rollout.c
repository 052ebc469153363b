/* rollout status and rollout resume. */
#include <stdio.h>

#include "cli/api.h"
#include "cli/output.h"
#include "cli/status/views.h"
#include "drover/budget.h"
#include "drover/encoding.h"

struct display {
    struct screen *screen;
    bool watch, is_deleted, is_stuck;
};

static bool is_in(const json_t *rollout, const char *phase)
{
    return rollout_is_seen(rollout) && equal(string_at(rollout, "status", "phase"), phase);
}

/* It may be halted for some namespaces only, and done with the others. */
static bool is_stuck(const json_t *rollout)
{
    const json_t *status = json_at(rollout, "status");
    return is_in(rollout, "Halted") ||
           (rollout_is_seen(rollout) && true_at(status, "halted") &&
            !integer_at(status, "waiting") && !integer_at(status, "inProgress"));
}

static bool on_change(void *data, const json_t *lists, bool has_changed)
{
    struct display *display = data;
    const json_t *rollout = json_array_get(json_array_get(lists, 0), 0);
    if (rollout && (display->screen->width || has_changed)) {
        draw_rollout(display->screen, rollout, clock_unix());
        screen_show(display->screen);
    }
    display->is_deleted = !rollout;
    display->is_stuck = is_stuck(rollout);
    return fflush(stdout) == 0 && rollout && display->watch && !is_in(rollout, "Idle") &&
           !display->is_stuck;
}

static int run_status(struct invocation *call)
{
    struct display display = { &call->screen, .watch = true };
    const char *style = NULL;
    millis timeout = 0;
    const struct flag flags[] = {
        { "watch", 'w', NULL, "follow it until it is Idle or Halted; --watch=false shows it once",
          .boolean = &display.watch },
        { "timeout", 0, "DURATION", "stop following it after this long", .duration = &timeout },
        OUTPUT_FLAG(style, "print the resource instead"),
        { 0 },
    };
    if (!command_parse(call, flags, 1, "the name of one DroverRollout, from kubectl get drr"))
        return call->exit_code;

    const struct target target = { &ROLLOUTS, NULL, call->words.items[0] };
    json_auto_t *rollout = api_get(call, &target);
    if (rollout && style) {
        print_value(rollout, style);
        return EXIT_SUCCESS;
    }
    if (!rollout || !api_watch(call, &target, 1, timeout, on_change, &display))
        return command_give_up(call);
    if (display.is_deleted)
        return command_fail("%s has been deleted", target.name);
    return display.is_stuck ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run_resume(struct invocation *call)
{
    if (!command_parse(call, NULL, 1, "the name of one DroverRollout, from kubectl get drr"))
        return call->exit_code;

    const struct target target = { &ROLLOUTS, NULL, call->words.items[0] };
    json_auto_t *rollout = api_get(call, &target);
    if (!rollout)
        return command_give_up(call);
    const char *message = string_at(rollout, "status", "message");
    if (!integer_at(rollout, "status", "failed"))
        return command_fail("%s has no failed cluster%s", target.name,
                            message ? textf("; %s", message) : "");

    auto_free char *token = format_microtime(clock_unix());
    json_auto_t *patch = json_make("{metadata: {annotations: {" ANNOTATION_RESUME ": %s}}}", token);
    json_auto_t *patched = api_patch(call, &target, patch);
    if (!patched)
        return command_give_up(call);
    printf("droverrollout/%s resumed\n", target.name);
    if (true_at(patched, "spec", "paused"))
        fputs("It goes on once spec.paused is cleared.\n", stderr);
    return EXIT_SUCCESS;
}

const struct command rollout_status_command = {
    .name = "rollout status",
    .summary = "Follow a DroverRollout. Exits with 1 if it is halted.",
    .usage = "NAME [flags]",
    .examples = "  drover rollout status production\n"
                "  drover rollout status production --watch=false\n"
                "  drover rollout status " BUILT_IN_ROLLOUT "    # safety revisions and renewals\n",
    .argument = &ROLLOUTS,
    .run = run_status,
};

const struct command rollout_resume_command = {
    .name = "rollout resume",
    .summary = "End a halt, and go on without the clusters that failed.",
    .usage = "NAME",
    .examples = "  drover rollout resume production\n",
    .argument = &ROLLOUTS,
    .run = run_resume,
};
