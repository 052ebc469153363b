#include "cli/waiting.h"

#include <stdio.h>

struct vigil {
    judge_fn *judge;
    const void *goal;
    size_t count;
    enum progress progress;
    char *news;
};

static bool on_change(void *data, const json_t *const *lists)
{
    struct vigil *vigil = data;
    const json_t *objects[] = { json_array_get(lists[0], 0),
                                json_array_get(lists[vigil->count - 1], 0) };
    const char *news = objects[0] && objects[1] ? NULL : "it has been deleted, or its cluster has";
    vigil->progress = news ? FAILED : vigil->judge(objects, vigil->goal, &news);
    auto_free char *line = xstrdup(news);
    if (line)
        make_printable(line);
    if (line && !equal(line, vigil->news)) {
        if (vigil->progress == UNDER_WAY)
            fprintf(stderr, "  %s\n", line);
        free(vigil->news);
        vigil->news = TAKE(line);
    }
    return vigil->progress == UNDER_WAY;
}

int await_objects(struct invocation *call, const struct target *targets, size_t count,
                  millis timeout, judge_fn *judge, const void *goal)
{
    struct vigil vigil = { judge, goal, count };
    struct error error;
    fflush(stdout);
    bool ended = api_watch(call, targets, count, timeout, on_change, &vigil, &error);
    auto_free char *news = vigil.news;
    if (!ended)
        return command_fail("%s: %s", targets->name, error.text);
    if (vigil.progress == FAILED)
        return command_fail("%s: %s", targets->name, news ? news : "failed");
    printf("%s is done\n", targets->name);
    return EXIT_SUCCESS;
}
