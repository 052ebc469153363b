/* Decides which events are worth a write. Pure, and bounded in memory. Starts zeroed. */
#pragma once

#include "drover/kube.h"

struct event_filter {
    struct event_entry *entries; /* series and objects, least recently used first */
    millis overall;              /* see spend() */
};

enum event_verdict { EVENT_DROP, EVENT_CREATE, EVENT_REPEAT };

struct event_decision {
    enum event_verdict verdict;
    uint64_t series; /* for event_filter_forget */
    millis first_at; /* with `series`, it names the Event */
    int count;
};

struct event_decision event_filter_decide(struct event_filter *filter, const struct kube_note *note,
                                          millis now);
void event_filter_forget(struct event_filter *filter,
                         uint64_t series); /* its Event does not exist */
void event_filter_free(struct event_filter *filter);

/* Valid UTF-8 on one line, of at most `limit` bytes. */
char *cut_text(const char *text, size_t limit);
