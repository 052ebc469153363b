/* What a step or a hook has come to. It says all that happened: nothing travels on the side. */
#pragma once

#include "drover/base.h"
#include "worker/model/reasons.h"

/* The compiler refuses to drop one. */
#ifdef __clang__
#define NODISCARD __attribute__((warn_unused_result))
#else
#define NODISCARD [[nodiscard]]
#endif

struct NODISCARD outcome {
    enum outcome_kind {
        OUTCOME_DONE,
        OUTCOME_DEFERRED, /* it waits, but that is not what keeps the cluster from being Ready */
        OUTCOME_WAITING,
        OUTCOME_ASKED,   /* an answer is on its way */
        OUTCOME_CALLING, /* likewise, but it may take hours, so status does not wait for it */
        OUTCOME_STALLED, /* only a person can cure it */
        OUTCOME_WROTE,   /* a write is out, and nothing more may be decided in this pass */
    } kind : 8;
    bool is_usual;       /* a pod is starting, and nothing is known to be wrong with it */
    enum reason reason;  /* code branches on this, never on the message */
    const char *message; /* for people; it never holds a secret */
};

#define DONE ((struct outcome){ 0 })

/* From the few hooks that may say no. A phase that is refused has a message, and uses `stalled`. */
#define DECLINED ((struct outcome){ OUTCOME_STALLED, .reason = REASON_REFUSED, .message = "" })

#define TRY(expression)                                                                            \
    do {                                                                                           \
        struct outcome tried_ = (expression);                                                      \
        if (tried_.kind)                                                                           \
            return tried_;                                                                         \
    } while (0)

/* A reason, and a message as for printf. As macros they show the analyser that neither is done. */
#define waiting(...) BECAUSE(OUTCOME_WAITING, __VA_ARGS__)
#define stalled(...) BECAUSE(OUTCOME_STALLED, __VA_ARGS__)
#define BECAUSE(kind, why, ...) ((struct outcome){ kind, false, why, printable_textf(__VA_ARGS__) })
const char *printable_textf(const char *pattern, ...) PRINTF(1, 2);

struct outcome deferred(enum reason reason);

/* Of two things that were both tried: a write, or else a stall, or else the first that waits. */
struct outcome combine(struct outcome first, struct outcome second);

bool is_done(struct outcome outcome);
bool is_stalled(struct outcome outcome);
bool has_written(struct outcome outcome);
bool is_passing(struct outcome outcome);   /* a reply will say more in a moment */
bool is_in_flight(struct outcome outcome); /* some request is out */
