#include "cli/waiting.h"

#include <stdio.h>

struct vigil {
    judge_fn *judge;
    const void *goal;
    enum progress progress;
    char *news;
};

static bool on_change(void *data, const json_t *const *lists)
{
    struct vigil *vigil = data;
    const json_t *object = json_array_get(lists[0], 0);
    const char *news = object ? NULL : "it has been deleted";
    vigil->progress = object ? vigil->judge(object, vigil->goal, &news) : FAILED;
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

int await_object(struct invocation *call, const struct target *target, millis timeout,
                 judge_fn *judge, const void *goal)
{
    struct vigil vigil = { judge, goal };
    struct error error;
    fflush(stdout);
    bool ended = api_watch(call, target, 1, timeout, on_change, &vigil, &error);
    auto_free char *news = vigil.news;
    if (!ended)
        return command_fail("%s: %s", target->name, error.text);
    if (vigil.progress == FAILED)
        return command_fail("%s: %s", target->name, news ? news : "failed");
    printf("%s is done\n", target->name);
    return EXIT_SUCCESS;
}
