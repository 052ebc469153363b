/*
 * Whom a rollout's failed clusters hold back. Pure.
 *
 * A tenant can break their own clusters at will, in any number of namespaces, and can be the first
 * to ask. What they cannot choose is a cluster's age. So failures in several namespaces only put a
 * change in doubt. The oldest cluster that waits for it then goes alone, as a witness:
 *
 *     it succeeds   the failures so far are excused, and hold only their own namespaces
 *     it fails      the change is halted for every cluster that is no older than the witness
 */
#pragma once

#include "drover/json.h"

/* A change that has failed in this many namespaces is halted as if a witness had failed. */
#define MOST_EXCUSED 10

struct halts {
    json_t *namespaces, *changes; /* a tally for each that has a failure */
};

/*
 * Marks the failed permits that halt, in their fields `halts` and `haltsFrom`, so that a halt lasts
 * until the last of them goes. Drops the proofs of the changes that they put in doubt.
 */
struct halts halts_judge(json_t *permits, json_t *proofs, int bearable);
void halts_free(struct halts *halts);
void halts_excuse(json_t *permits, const char *change); /* its witness has succeeded */

/* `created` is the cluster's creationTimestamp. */
bool halts_hold(const struct halts *halts, const char *namespace, const char *change,
                const char *created);
bool halts_doubt(const struct halts *halts, const char *change);
int halts_places_taken(const struct halts *halts, const char *namespace, const char *change);

bool halts_any(const struct halts *halts);
bool halts_any_doubt(const struct halts *halts);
bool halts_cross_namespaces(const struct halts *halts);

bool permit_is_from(const json_t *permit, const char *namespace);
