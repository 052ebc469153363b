/* pause, resume, hibernate and wake: each sets or clears one field of the spec. */
#include <stdio.h>

#include "cli/status/views.h"
#include "cli/waiting.h"

struct setting {
    const char *field;
    bool on;
    const char *done;
};

static enum progress judge(const json_t *const *objects, const void *goal, const char **news)
{
    const json_t *cluster = objects[0];
    const struct setting *setting = goal;
    if (true_at(cluster, "spec", setting->field) != setting->on) {
        *news = "someone has changed it back";
        return FAILED;
    }
    struct diagnosis diagnosis = diagnose(cluster);
    *news = diagnosis.message;
    bool is_seen = !equal(diagnosis.phase, "Pending");
    if (equal(setting->field, "paused"))
        return is_seen ? SUCCEEDED : UNDER_WAY;
    if (true_at(cluster, "spec", "paused")) {
        *news = "it is paused";
        return FAILED;
    }
    if (equal(diagnosis.phase, setting->on ? "Hibernated" : "Ready"))
        return SUCCEEDED;
    return equal(diagnosis.phase, "Stalled") ? FAILED : UNDER_WAY;
}

static int flip(struct invocation *call, const struct setting *setting)
{
    struct waiting waiting = { 0 };
    const struct flag flags[] = { WAITING_FLAGS(waiting), { 0 } };
    if (!command_parse(call, flags, ANY_NUMBER, NULL))
        return call->exit_code;
    if (!call->words.count)
        return command_fail("%s needs the name of a cluster", call->command->name);

    json_auto_t *patch = json_object();
    json_put(patch, setting->on ? json_true() : json_null(), "spec", setting->field);
    json_auto_t *changed = json_array();
    struct target target = { &CLUSTERS, command_namespace(call) };
    int exit_code = EXIT_SUCCESS;
    for (size_t i = 0; i < call->words.count; i++) {
        target.name = call->words.items[i];
        json_auto_t *cluster = api_patch(call, &target, patch);
        if (!cluster) {
            exit_code = command_give_up(call);
            continue;
        }
        printf("drovercluster/%s %s\n", target.name, setting->done);
        if (true_at(cluster, "spec", "paused") && !equal(setting->field, "paused"))
            fprintf(stderr, "That takes effect after: drover resume %s\n", target.name);
        json_array_append_new(changed, json_string(target.name));
    }
    each_element(name, waiting.wanted ? changed : NULL) {
        target.name = json_string_value(name);
        if (await_objects(call, &target, 1, waiting.timeout, judge, setting) != EXIT_SUCCESS)
            exit_code = EXIT_FAILURE;
    }
    return exit_code;
}

#define SWITCH(word, field, on, done, what)                                                        \
    static int run_##word(struct invocation *call)                                                 \
    {                                                                                              \
        return flip(call, &(struct setting){ field, on, done });                                   \
    }                                                                                              \
    const struct command word##_command = {                                                        \
        .name = #word,                                                                             \
        .summary = (what),                                                                         \
        .usage = "NAME... [flags]",                                                                \
        .examples = "  drover " #word " orders\n  drover " #word " -n shop orders stock --wait\n", \
        .argument = &CLUSTERS,                                                                     \
        .run = run_##word,                                                                         \
    }

SWITCH(pause, "paused", true, "paused",
       "Have Drover leave clusters alone. The databases keep running.");
SWITCH(resume, "paused", false, "resumed", "End a pause.");
SWITCH(hibernate, "hibernate", true, "set to hibernate",
       "Stop every pod of clusters, and keep their disks.");
SWITCH(wake, "hibernate", false, "set to wake", "Start hibernated clusters again.");
