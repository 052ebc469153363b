/*
 * Whether this fleet is the one that has the clusters. Pure; docs/protocol.md has the argument.
 *
 * The owner's Lease names a fleet. That fleet's leader writes it by compare-and-swap once in each
 * term, before its first grant. Another fleet replaces a version only after it has seen the named
 * fleet's own Lease stand still, so either the term's write fails, or the takeover does.
 */
#pragma once

#include "drover/lease.h"

#define ABANDONED_AFTER (30 * SECONDS)

enum ownership_request { ASK_NOTHING, READ_OWNER, WRITE_OWNER, READ_RIVAL };

struct ownership {
    const char *fleet; /* this one's namespace; borrowed */
    bool has_read;
    struct lease seen;         /* the owner's Lease; zero if there is none */
    char rival[IDENTITY_SIZE]; /* the other fleet that it named last; empty: none */
    struct lease rivals;       /* that fleet's own Lease, likewise */
    millis still_since;        /* both have been as they are; NEVER: not known */

    uint64_t owned_term; /* the term in which it may grant; 0: none */
    uint64_t term;       /* as of the last request */
    enum ownership_request in_flight, next;
    millis sent_at, due_at;
};

struct ownership ownership_start(const char *fleet);

/*
 * What to send now; each request must get its reply. `term` counts this process's terms, and is 0
 * on a standby. A write replaces `seen`. Call it again at `due_at`, and after each reply.
 */
enum ownership_request ownership_next(struct ownership *ownership, millis now, uint64_t term);
void ownership_replied(struct ownership *ownership, millis now, enum lease_outcome outcome,
                       const struct lease *lease);
