/* --wait and --timeout, for commands that start something. */
#pragma once

#include "cli/api.h"

struct waiting {
    bool wanted;
    millis timeout;
};

/* clang-format off */
#define WAITING_FLAGS(waiting)                                                                     \
    { "wait", 0, NULL, "return once it is done", .boolean = &(waiting).wanted },                   \
    { "timeout", 0, "DURATION", "with --wait, give up waiting after this long; the work goes on",  \
      .duration = &(waiting).timeout }
/* clang-format on */

enum progress { UNDER_WAY, SUCCEEDED, FAILED };

/* Pure. `*news` is what to tell the user, borrowed from the objects; it may be left NULL. */
typedef enum progress judge_fn(const json_t *const *objects, const void *goal, const char **news);

/* Watches up to two objects and prints the news, until they are judged or one goes. Returns the
 * exit code. */
int await_objects(struct invocation *call, const struct target *targets, size_t count,
                  millis timeout, judge_fn *judge, const void *goal);
