#include "cli/plan/plan.h"

#include "cli/manifest.h"
#include "cli/output.h"
#include "worker/model/mistakes.h"

/* As in kubectl diff. */
enum { EXIT_SAME, EXIT_DIFFERENT, EXIT_TROUBLE };

static int compare_manifests(const void *a, const void *b)
{
    const json_t *one = json_at(((const struct manifest *)a)->resource, "metadata");
    const json_t *other = json_at(((const struct manifest *)b)->resource, "metadata");
    int order = strcmp(text_at(one, "namespace"), text_at(other, "namespace"));
    return order ? order : strverscmp(text_at(one, "name"), text_at(other, "name"));
}

static json_t *of_kind(const struct manifests *manifests, const struct api_kind *kind)
{
    json_t *resources = json_array();
    for (size_t i = 0; i < manifests->count; i++)
        if (equal(string_at(manifests->items[i].resource, "kind"), kind->kind))
            json_array_append(resources, manifests->items[i].resource);
    return resources;
}

/* Each DroverCluster is compared with its live self. */
static void report_new_mistakes(struct invocation *call, struct manifests *manifests)
{
    for (size_t i = 0; i < manifests->count; i++) {
        const json_t *resource = manifests->items[i].resource;
        json_auto_t *found = spec_mistakes(json_at(resource, "spec"));
        const struct target target = { &CLUSTERS, string_at(resource, "metadata", "namespace"),
                                       string_at(resource, "metadata", "name") };
        json_auto_t *live = first_mistake(found) ? api_list(call, &target) : json_array();
        json_auto_t *known = spec_mistakes(json_at(json_array_get(live, 0), "spec"));
        report_mistakes(manifests, &manifests->items[i], found, known);
        if (!live) {
            command_give_up(call);
            return;
        }
    }
}

static int plan_all(struct invocation *call, const json_t *clusters, const json_t *rollouts,
                    const char *style)
{
    CLEANUP(planner_close) struct planner planner = { call };
    json_auto_t *plans = json_array();
    bool good = planner_open(&planner, rollouts), any_rejected = false;
    for (size_t i = 0; good && i < json_array_size(clusters); i++) {
        json_auto_t *plan = plan_cluster(&planner, json_array_get(clusters, i));
        good = plan != NULL;
        any_rejected |= true_at(plan, "rejected");
        if (json_array_size(json_at(plan, "actions")))
            json_array_append(plans, plan);
    }
    if (!good) {
        command_give_up(call);
        return EXIT_TROUBLE;
    }
    size_t unchanged = json_array_size(clusters) - json_array_size(plans);
    json_auto_t *whole =
        json_make("{clusters: %p, changedRollouts: %p, unchanged: %zu}", json_share(plans),
                  json_share(planner.changed_rollouts), unchanged);
    if (style) {
        print_value(whole, style);
    } else {
        draw_plan(&call->screen, whole);
        screen_show(&call->screen);
    }
    bool differs = json_array_size(plans) || json_array_size(planner.changed_rollouts);
    return any_rejected ? EXIT_TROUBLE : differs ? EXIT_DIFFERENT : EXIT_SAME;
}

static int run(struct invocation *call)
{
    CLEANUP(manifests_free) struct manifests manifests = { 0 };
    const char *style = NULL;
    const struct flag flags[] = {
        MANIFEST_FLAGS(manifests),
        OUTPUT_FLAG(style, "what to print instead of a table"),
        { 0 },
    };
    if (!command_parse(call, flags, 0, NULL))
        return call->exit_code ? EXIT_TROUBLE : EXIT_SAME;

    manifests.default_namespace = command_namespace(call);
    manifests_read(&manifests, call);
    if (!manifests.faults)
        report_new_mistakes(call, &manifests);
    if (manifests.faults)
        return EXIT_TROUBLE;
    if (manifests.count)
        qsort(manifests.items, manifests.count, sizeof(*manifests.items), compare_manifests);
    json_auto_t *clusters = of_kind(&manifests, &CLUSTERS);
    json_auto_t *rollouts = of_kind(&manifests, &ROLLOUTS);
    if (json_array_size(clusters) || json_array_size(rollouts))
        return plan_all(call, clusters, rollouts, style);
    command_fail("the input holds no DroverCluster or DroverRollout");
    return EXIT_TROUBLE;
}

const struct command plan_command = {
    .name = "plan",
    .summary = "Show what applying manifests would do to the live clusters. Changes nothing.",
    .usage = "-f FILE [flags]",
    .examples =
        "  drover plan -R -f tenants/    # exits with 0: no change, 1: changes, 2: an error\n"
        "  kubectl kustomize prod | drover plan -f - -o json\n",
    .run = run,
};
