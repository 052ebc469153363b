/* Reads what the API server sends, and paces retries. Pure. */
#pragma once

#include "drover/kube.h"

/* Far above what etcd stores, even where JSON escapes every byte. */
#define KUBE_OBJECT_LIMIT ((size_t)16 << 20)

/* Reads a Status object. `code` counts where it has none, and for a body that is no Status. */
struct kube_status status_parse(struct span body, int code);

/* Whether the server lacks the resourceVersion that was asked for: it is too old or too new. */
bool status_is_expiry(const struct kube_status *status);

/*
 * Cuts a stream into objects as its bytes arrive, holding at most one partial object. Starts zeroed
 * but for `limit`. Each step consumes from `input`; its piece lasts until the next step.
 */
struct splitter {
    size_t limit;
    struct buffer partial;
    bool partial_spent;

    /* For lists. */
    struct buffer envelope; /* the list without its items */
    size_t depth;
    bool in_string, escaped, in_array, in_item;
};

enum split { SPLIT_PIECE, SPLIT_NEED_MORE, SPLIT_TOO_LARGE };

enum split split_line(struct splitter *splitter, struct span *input, struct span *line);
enum split split_item(struct splitter *splitter, struct span *input, struct span *item);
bool split_list_is_whole(const struct splitter *splitter);
void splitter_clear(struct splitter *splitter); /* frees its memory; it can be used again */

#define RESOURCE_VERSION_ROOM 64

enum watch_line { WATCH_EVENT, WATCH_ERROR, WATCH_GARBLED };

/* For WATCH_ERROR, event->object is a Status. The event borrows `line` and `version`. */
enum watch_line watch_line_parse(struct span line, struct kube_event *event,
                                 char version[RESOURCE_VERSION_ROOM]);

/* Starts zeroed. */
struct backoff {
    millis step, failed_at;
};

/* 0.8 s, doubling up to `ceiling`, plus as much again at most; calm for 2 minutes starts it anew.
 */
millis backoff_next(struct backoff *backoff, millis now, millis ceiling, uint32_t random);
