#include <stdio.h>

#include "cli/api.h"
#include "cli/output.h"
#include "cli/status/views.h"

struct display {
    struct screen *screen;
    const char *style, *name;
    bool all_namespaces;
    json_t *printed; /* with -o and --watch: the resourceVersion of each uid */
};

static void keep_what_a_list_shows(json_t *cluster)
{
    json_put(cluster, json_make("{engine: %s}", string_at(cluster, "spec", "engine")), "spec");
    json_object_del(json_at(cluster, "metadata"), "annotations");
    json_object_del(json_at(cluster, "status"), "members");
    json_object_del(json_at(cluster, "status"), "acceptedSpec");
}

static void draw(struct display *display, const json_t *clusters, const json_t *operations)
{
    struct screen *screen = display->screen;
    if (!display->name)
        draw_clusters(screen, clusters, display->all_namespaces, clock_unix());
    else if (json_array_size(clusters))
        draw_cluster(screen, json_array_get(clusters, 0), operations, clock_unix());
    else
        say_line(screen, PLAIN, "%s does not exist", display->name);
    screen_show(screen);
}

static void print_changed(const struct display *display, const json_t *clusters)
{
    json_auto_t *before = json_copy(display->printed);
    json_object_clear(display->printed);
    each_element(cluster, clusters) {
        const char *uid = text_at(cluster, "metadata", "uid");
        json_put(display->printed, json_share(json_at(cluster, "metadata", "resourceVersion")),
                 uid);
        if (json_equal(json_at(display->printed, uid), json_at(before, uid)))
            continue;
        if (equal(display->style, "yaml"))
            puts("---");
        print_value(cluster, display->style);
    }
}

static bool on_change(void *data, const json_t *lists, bool has_changed)
{
    struct display *display = data;
    /* Ages tick only on a terminal: a pipe would get the same picture every second. */
    if (display->style)
        print_changed(display, json_array_get(lists, 0));
    else if (display->screen->width || has_changed)
        draw(display, json_array_get(lists, 0), json_array_get(lists, 1));
    return fflush(stdout) == 0;
}

static int show_one(struct invocation *call, struct display *display, const struct target *targets)
{
    json_auto_t *cluster = api_get(call, &targets[0]);
    if (!cluster)
        return command_give_up(call);
    if (display->style) {
        print_value(cluster, display->style);
        return EXIT_SUCCESS;
    }
    json_auto_t *operations = api_list(call, &targets[1]); /* the rest stands without */
    json_auto_t *clusters = json_make("[%p]", json_share(cluster));
    draw(display, clusters, operations);
    return EXIT_SUCCESS;
}

static int show_many(struct invocation *call, struct display *display, const struct target *target)
{
    json_auto_t *clusters = api_list(call, target);
    if (!clusters)
        return command_give_up(call);
    if (display->style)
        print_list(clusters, display->style);
    else if (json_array_size(clusters))
        draw(display, clusters, NULL);
    else if (target->namespace)
        command_say("No clusters found in namespace %s; -A looks in all.", target->namespace);
    else
        command_say("No clusters found.");
    return EXIT_SUCCESS;
}

static int run(struct invocation *call)
{
    json_auto_t *printed = json_object();
    struct display display = { &call->screen, .printed = printed };
    const char *selector = NULL;
    bool watch = false;
    const struct flag flags[] = {
        { "all-namespaces", 'A', NULL, "look in every namespace",
          .boolean = &display.all_namespaces },
        { "selector", 'l', "LABELS", "only clusters with these labels", .string = &selector },
        OUTPUT_FLAG(display.style, "print the resources instead"),
        { "watch", 'w', NULL, "keep showing changes", .boolean = &watch },
        { 0 },
    };
    if (!command_parse(call, flags, ANY_NUMBER, NULL))
        return call->exit_code;
    if (call->words.count > 1)
        return command_fail("status takes one name; select several with -l");
    if (call->words.count && (display.all_namespaces || selector))
        return command_fail("a name cannot be given with -A or -l");

    display.name = call->words.count ? call->words.items[0] : NULL;
    const char *namespace = display.all_namespaces ? NULL : command_namespace(call);
    const struct target targets[] = {
        { &CLUSTERS, namespace, display.name, selector,
          display.name || display.style ? NULL : keep_what_a_list_shows },
        { &OPERATIONS, namespace },
    };
    if (!watch)
        return display.name ? show_one(call, &display, targets)
                            : show_many(call, &display, targets);
    size_t count = display.name && !display.style ? 2 : 1;
    if (!api_watch(call, targets, count, 0, on_change, &display))
        return command_give_up(call);
    return EXIT_SUCCESS;
}

const struct command status_command = {
    .name = "status",
    .summary = "Show how clusters are, what they wait for, and what would cure it.",
    .usage = "[NAME] [flags]",
    .examples = "  drover status -A                 # all clusters, grouped by what they wait for\n"
                "  drover status orders --watch     # one cluster's steps, members and progress\n"
                "  drover status -l team=shop -o json\n",
    .argument = &CLUSTERS,
    .run = run,
};
