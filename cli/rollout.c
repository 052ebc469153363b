/* rollout status and rollout resume. */
#include <stdio.h>

#include "cli/api.h"
#include "cli/output.h"
#include "cli/status/views.h"
#include "drover/budget.h"
#include "drover/encoding.h"

struct display {
    struct screen screen;
    bool watch;
    json_t *shown; /* the rollout; NULL if there is none */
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

static bool on_change(void *data, const json_t *const *lists)
{
    struct display *display = data;
    const json_t *rollout = json_array_get(lists[0], 0);
    if (rollout && (display->screen.width || !json_equal(rollout, display->shown))) {
        draw_rollout(&display->screen, rollout, clock_unix());
        screen_show(&display->screen);
    }
    json_decref(display->shown);
    display->shown = json_share(rollout);
    return fflush(stdout) == 0 && rollout && display->watch && !is_in(rollout, "Idle") &&
           !is_stuck(rollout);
}

static void display_free(struct display *display)
{
    screen_free(&display->screen);
    json_decref(display->shown);
}

static int run_status(struct invocation *call)
{
    CLEANUP(flag_list_free) struct flag_list names = { 0 };
    CLEANUP(display_free) struct display display = { screen_for_stdout(), .watch = true };
    const char *style = NULL;
    millis timeout = 0;
    const struct flag flags[] = {
        { "watch", 'w', NULL, "follow it until it is Idle or Halted; --watch=false shows it once",
          .boolean = &display.watch },
        { "timeout", 0, "DURATION", "stop following it after this long", .duration = &timeout },
        { "output", 'o', "FORMAT", "print the resource instead", .string = &style,
          .choices = OUTPUT_FORMATS },
        { 0 },
    };
    if (!command_parse(call, flags, &names))
        return call->exit_code;
    if (names.count != 1)
        return command_fail("rollout status needs the name of one DroverRollout (kubectl get drr)");

    struct error error;
    const struct target target = { &ROLLOUTS, NULL, names.items[0] };
    json_auto_t *rollout = api_get(call, &target, &error);
    if (rollout && style) {
        print_value(rollout, style);
        return EXIT_SUCCESS;
    }
    if (!rollout || !api_watch(call, &target, 1, timeout, on_change, &display, &error))
        return command_fail("%s", error.text);
    if (!display.shown)
        return command_fail("%s has been deleted", target.name);
    return is_stuck(display.shown) ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run_resume(struct invocation *call)
{
    CLEANUP(flag_list_free) struct flag_list names = { 0 };
    if (!command_parse(call, NULL, &names))
        return call->exit_code;
    if (names.count != 1)
        return command_fail("rollout resume needs the name of one DroverRollout (kubectl get drr)");

    struct error error;
    const struct target target = { &ROLLOUTS, NULL, names.items[0] };
    json_auto_t *rollout = api_get(call, &target, &error);
    if (!rollout)
        return command_fail("%s", error.text);
    const char *message = string_at(rollout, "status", "message");
    if (!integer_at(rollout, "status", "failed"))
        return command_fail("%s has no failed cluster%s%s", target.name, message ? "; " : "",
                            message ? message : "");

    auto_free char *token = format_microtime(clock_unix());
    json_auto_t *patch = json_make("{metadata: {annotations: {" ANNOTATION_RESUME ": %s}}}", token);
    json_auto_t *patched = api_patch(call, &target, patch, &error);
    if (!patched)
        return command_fail("%s", error.text);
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
