/*
 * One rollout's status, as the leader works on it. Pure.
 *
 *     (waits) ─► Permitted ─► (done)
 *                   │  └─► Soaking ─► (proved)
 *                   ▼         │
 *                 Failed ◄────┘ ─► (mended, or resumed)
 */
#pragma once

#include "coordinator/rollouts/halts.h"
#include "drover/budget.h"
#include "drover/shards.h"

#define LEDGER_FORMAT 2
#define MOST_PERMITS 1000 /* keeps the status well inside the size of an object */

struct ledger {
    const char *name, *fault;
    const json_t *rollout, *spec;
    json_t *status, *permits; /* the latter is within the former, by the cluster's uid */
    millis now_unix, opens_at_unix;
    struct halts halts; /* once it has been judged */
    int selected, waiting;
    int held;                   /* those of the waiting that a halt holds */
    const char *sole_namespace; /* of all the selected clusters, if they have but one */
};

/* What a waiting cluster's status asks for. */
struct applicant {
    const struct resource *cluster;
    char *uid, *id, *change, *since, *created;
    bool is_unasked, is_considered;
};

struct ledger ledger_open(const struct budget_book *book, const char *name, millis now_unix);

void ledger_count(struct ledger *ledger, const struct resource *selected);

/* Moves a permit on by what its cluster's status says. `cluster` is NULL if the cache lacks it. */
void ledger_review(struct ledger *ledger, const char *uid, const struct resource *cluster);
void ledger_judge(struct ledger *ledger); /* after the reviews: halts, or ends a halt */

bool ledger_is_open(const struct ledger *ledger, const struct applicant *applicant);
bool ledger_has_room(const struct ledger *ledger, const struct applicant *applicant);
bool ledger_has_permit(const struct ledger *ledger, const struct applicant *applicant);
void ledger_permit(struct ledger *ledger, const struct applicant *applicant);
void ledger_defer(struct ledger *ledger, const struct applicant *applicant);

/* Whether it would be a canary beside another of its namespace, which proves less. */
bool ledger_prefers_others(const struct ledger *ledger, const struct applicant *applicant);

json_t *ledger_close(struct ledger *ledger); /* the new status, which is the caller's */

/* The status that each rollout should have, by name. `clusters` are all that there are. */
json_t *plan_rollouts(const struct budget_book *book, const struct resource *const *clusters,
                      size_t count, millis now_unix);
