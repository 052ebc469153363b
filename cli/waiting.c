#include "cli/waiting.h"

#include <stdio.h>

struct vigil {
    judge_fn *judge;
    const void *goal;
    enum progress progress;
    const char *news;
};

static bool on_change(void *data, const json_t *lists, bool has_changed)
{
    struct vigil *vigil = data;
    const json_t *objects[] = { json_array_get(json_array_get(lists, 0), 0),
                                json_array_get(json_array_get(lists, json_array_size(lists) - 1),
                                               0) };
    const char *news = objects[0] && objects[1] ? NULL : "it has been deleted, or its cluster has";
    vigil->progress = news ? FAILED : vigil->judge(objects, vigil->goal, &news);
    if (news && !equal(news, vigil->news)) {
        vigil->news = textf("%s", news);
        if (vigil->progress == UNDER_WAY)
            command_say("  %s", news);
    }
    return vigil->progress == UNDER_WAY;
}

int await_objects(struct invocation *call, const struct target *targets, size_t count,
                  millis timeout, judge_fn *judge, const void *goal)
{
    struct vigil vigil = { judge, goal };
    fflush(stdout);
    if (!api_watch(call, targets, count, timeout, on_change, &vigil))
        return command_fail("%s: %s", targets->name, call->error.text);
    if (vigil.progress == FAILED)
        return command_fail("%s: %s", targets->name, text_or(vigil.news, "failed"));
    printf("%s is done\n", targets->name);
    return EXIT_SUCCESS;
}
