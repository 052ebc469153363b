#include <stdio.h>

#include "cli/api.h"
#include "cli/output.h"
#include "cli/status/views.h"

struct display {
    struct screen screen;
    const char *style, *name;
    bool all_namespaces;
    json_t *printed; /* with -o and --watch: the resourceVersion of each uid */
};

static void display_free(struct display *display)
{
    screen_free(&display->screen);
    json_decref(display->printed);
}

static void keep_what_a_list_shows(json_t *cluster)
{
    json_put(cluster, json_make("{engine: %s}", string_at(cluster, "spec", "engine")), "spec");
    json_object_del(json_at(cluster, "metadata"), "annotations");
    json_object_del(json_at(cluster, "status"), "members");
    json_object_del(json_at(cluster, "status"), "acceptedSpec");
}

static void draw(struct display *display, const json_t *clusters, const json_t *operations)
{
    struct screen *screen = &display->screen;
    if (!display->name)
        draw_clusters(screen, clusters, display->all_namespaces, clock_unix());
    else if (json_array_size(clusters))
        draw_cluster(screen, json_array_get(clusters, 0), operations, clock_unix());
    else
        say_line(screen, PLAIN, "%s does not exist", display->name);
    screen_show(screen);
}

static void note_versions(json_t *versions, const json_t *objects)
{
    each_element(object, objects) {
        const char *uid = string_at(object, "metadata", "uid");
        if (uid)
            json_put(versions, json_share(json_at(object, "metadata", "resourceVersion")), uid);
    }
}

static void print_changed(const struct display *display, const json_t *clusters)
{
    each_element(cluster, clusters) {
        const char *uid = string_at(cluster, "metadata", "uid");
        if (uid && json_equal(json_at(display->printed, uid),
                              json_at(cluster, "metadata", "resourceVersion")))
            continue;
        if (equal(display->style, "yaml"))
            puts("---");
        print_value(cluster, display->style);
    }
}

static bool on_change(void *data, const json_t *const *lists)
{
    struct display *display = data;
    const json_t *operations = display->name && !display->style ? lists[1] : NULL;
    json_t *versions = json_object();
    note_versions(versions, lists[0]);
    note_versions(versions, operations);
    /* Ages tick only on a terminal: a pipe would get the same picture every second. */
    if (display->style)
        print_changed(display, lists[0]);
    else if (display->screen.width || !json_equal(versions, display->printed))
        draw(display, lists[0], operations);
    json_decref(display->printed);
    display->printed = versions;
    return fflush(stdout) == 0;
}

static int show_one(struct invocation *call, struct display *display, const struct target *targets)
{
    struct error error;
    json_auto_t *cluster = api_get(call, &targets[0], &error);
    if (!cluster)
        return command_fail("%s", error.text);
    if (display->style) {
        print_value(cluster, display->style);
        return EXIT_SUCCESS;
    }
    json_auto_t *operations = api_list(call, &targets[1], &error); /* the rest stands without */
    json_auto_t *clusters = json_make("[%p]", json_share(cluster));
    draw(display, clusters, operations);
    return EXIT_SUCCESS;
}

static int show_many(struct invocation *call, struct display *display, const struct target *target)
{
    struct error error;
    json_auto_t *clusters = api_list(call, target, &error);
    if (!clusters)
        return command_fail("%s", error.text);
    if (display->style) {
        json_auto_t *list =
            json_make("{apiVersion: v1, kind: List, items: %p}", json_share(clusters));
        print_value(list, display->style);
    } else if (json_array_size(clusters)) {
        draw(display, clusters, NULL);
    } else if (target->namespace) {
        fprintf(stderr, "No clusters found in namespace %s; -A looks in all.\n", target->namespace);
    } else {
        fputs("No clusters found.\n", stderr);
    }
    return EXIT_SUCCESS;
}

static int run(struct invocation *call)
{
    CLEANUP(flag_list_free) struct flag_list names = { 0 };
    CLEANUP(display_free) struct display display = { screen_for_stdout() };
    const char *selector = NULL;
    bool watch = false;
    const struct flag flags[] = {
        { "all-namespaces", 'A', NULL, "look in every namespace",
          .boolean = &display.all_namespaces },
        { "selector", 'l', "LABELS", "only clusters with these labels", .string = &selector },
        { "output", 'o', "FORMAT", "print the resources instead", .string = &display.style,
          .choices = OUTPUT_FORMATS },
        { "watch", 'w', NULL, "keep showing changes", .boolean = &watch },
        { 0 },
    };
    if (!command_parse(call, flags, &names))
        return call->exit_code;
    if (names.count > 1)
        return command_fail("status takes one name; select several with -l");
    if (names.count && (display.all_namespaces || selector))
        return command_fail("a name cannot be given with -A or -l");

    display.name = names.count ? names.items[0] : NULL;
    const char *namespace = display.all_namespaces ? NULL : command_namespace(call);
    const struct target targets[] = {
        { &CLUSTERS, namespace, display.name, selector,
          display.name || display.style ? NULL : keep_what_a_list_shows },
        { &OPERATIONS, namespace },
    };
    if (!watch)
        return display.name ? show_one(call, &display, targets)
                            : show_many(call, &display, targets);
    struct error error;
    size_t count = display.name && !display.style ? 2 : 1;
    if (!api_watch(call, targets, count, 0, on_change, &display, &error))
        return command_fail("%s", error.text);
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
