/* How a pass says what it waits for. */
#include "worker/pass/pass.h"

static enum verdict block(struct pass *p, struct blocker blocker, char *message)
{
    make_printable(message);
    blocker.step = p->step;
    blocker.message = keep_text(p->cluster, message);
    p->latest = blocker;
    if (!p->observing && (!p->blocker.reason || (blocker.stalls && !p->blocker.stalls)))
        p->blocker = blocker;
    return p->verdict = blocker.stalls ? STEP_FAILED : STEP_WAIT;
}

#define FORMAT_ARGUMENTS(pattern)                                                                  \
    ({                                                                                             \
        va_list args;                                                                              \
        va_start(args, pattern);                                                                   \
        char *text_ = vformat(pattern, args);                                                      \
        va_end(args);                                                                              \
        text_;                                                                                     \
    })

enum verdict pass_wait(struct pass *p, const char *reason, const char *pattern, ...)
{
    return block(p, (struct blocker){ .reason = reason }, FORMAT_ARGUMENTS(pattern));
}

enum verdict pass_fail(struct pass *p, const char *reason, const char *pattern, ...)
{
    return block(p, (struct blocker){ .reason = reason, .stalls = true },
                 FORMAT_ARGUMENTS(pattern));
}

enum verdict pass_await_reply(struct pass *p, const char *pattern, ...)
{
    p->asking = true;
    struct blocker blocker = { .reason = "Progressing", .is_passing = true };
    return block(p, blocker, FORMAT_ARGUMENTS(pattern));
}

void pass_event(struct pass *p, const char *type, const char *reason, const char *pattern, ...)
{
    if (p->paused || p->preview)
        return;
    auto_free char *note = FORMAT_ARGUMENTS(pattern);
    if (!p->effects.events)
        p->effects.events = json_array();
    json_array_append_new(p->effects.events,
                          json_make("{type: %s, reason: %s, action: Reconcile, note: %s,"
                                    " regarding: {apiVersion: drover.dev/v1, kind: DroverCluster,"
                                    "             namespace: %s, name: %s, uid: %s}}",
                                    type, reason, note, p->cluster->namespace, p->cluster->name,
                                    p->cluster->uid));
}

void health_complain(struct pass *p, struct health *health, const char *pattern, ...)
{
    if (!health->problem)
        health->problem = keep_text(p->cluster, FORMAT_ARGUMENTS(pattern));
}

void pass_condition(struct pass *p, const char *type, bool status, const char *reason,
                    const char *message)
{
    json_object_set_new(p->conditions, type,
                        json_make("{status: %s, reason: %s, message: %s}",
                                  status ? "True" : "False", reason, message));
}

void pass_drop_condition(struct pass *p, const char *type)
{
    if (status_condition(p->status, type))
        json_object_set_new(p->conditions, type, json_null());
}

void pass_wake_at(struct pass *p, millis boot_time)
{
    p->effects.wake_at = MIN(p->effects.wake_at, boot_time);
}

bool pass_has_come(struct pass *p, millis unix_time)
{
    if (unix_time <= p->now.unix_time)
        return true;
    pass_wake_at(p, p->now.boot + unix_time - p->now.unix_time);
    return false;
}

millis pass_settling(const struct pass *p, millis wait)
{
    return wait * p->environment->settle_percent / 100;
}
