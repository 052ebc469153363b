/* Decides which events are worth a write. Pure, and bounded in memory. Starts zeroed. */
#pragma once

#include "drover/kube.h"

struct ledger {
    struct ledger_entry *entries; /* series and objects, least recently used first */
    millis overall;               /* see spend() */
};

enum ledger_verdict { LEDGER_DROP, LEDGER_CREATE, LEDGER_REPEAT };

struct ledger_decision {
    enum ledger_verdict verdict;
    uint64_t series; /* for ledger_forget */
    millis first_at; /* with `series`, it names the Event */
    int count;
};

struct ledger_decision ledger_decide(struct ledger *ledger, const struct kube_note *note,
                                     millis now);
void ledger_forget(struct ledger *ledger, uint64_t series); /* its Event does not exist */
void ledger_free(struct ledger *ledger);

/* Valid UTF-8 on one line, of at most `limit` bytes. */
char *cut_text(const char *text, size_t limit);
