#include "worker/model/outcome.h"

#include "drover/scratch.h"

#define AS_NAME(constant, name) name,
const char *const reason_names[] = { "", REASONS(AS_NAME) NULL };

const char *printable_textf(const char *pattern, ...)
{
    char *message = TEXT_OF_ARGUMENTS(pattern);
    make_printable(message);
    return message;
}

struct outcome deferred(enum reason reason)
{
    return (struct outcome){ OUTCOME_DEFERRED, .reason = reason, .message = "" };
}

struct outcome combine(struct outcome first, struct outcome second)
{
    bool gives_way = first.kind < OUTCOME_WAITING || second.kind >= OUTCOME_STALLED;
    return gives_way && second.kind > first.kind ? second : first;
}

bool is_done(struct outcome outcome)
{
    return outcome.kind == OUTCOME_DONE;
}

bool is_stalled(struct outcome outcome)
{
    return outcome.kind == OUTCOME_STALLED;
}

bool has_written(struct outcome outcome)
{
    return outcome.kind == OUTCOME_WROTE;
}

bool is_passing(struct outcome outcome)
{
    return outcome.kind == OUTCOME_ASKED || has_written(outcome);
}

bool is_in_flight(struct outcome outcome)
{
    return outcome.kind == OUTCOME_CALLING || is_passing(outcome);
}
