#include "worker/model/outcome.h"

#include "worker/model/scratch.h"

#define AS_NAME(constant, name) name,
const char *const reason_names[] = { "", REASONS(AS_NAME) NULL };

static struct outcome because(enum outcome_kind kind, enum reason reason, char *message)
{
    make_printable(message);
    return (struct outcome){ kind, .reason = reason, .message = message };
}

struct outcome waiting(enum reason reason, const char *pattern, ...)
{
    return because(OUTCOME_WAITING, reason, TEXT_OF_ARGUMENTS(pattern));
}

struct outcome stalled(enum reason reason, const char *pattern, ...)
{
    return because(OUTCOME_STALLED, reason, TEXT_OF_ARGUMENTS(pattern));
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
