/*
 * Whom a rollout's failed clusters hold back. Pure.
 *
 * A tenant can break their own clusters at will, so failures in one namespace say nothing about
 * others, and count against that namespace alone. Once the same change has failed in a second
 * namespace, they count against every cluster that asks for that change.
 */
#pragma once

#include "drover/json.h"

struct halts {
    json_t *namespaces, *changes; /* a tally for each that has a failure */
};

/*
 * Marks the failed permits that halt, in their field `halts`, so that a halt lasts until the last
 * of them goes. Drops the proofs of the changes that they put in doubt.
 */
struct halts halts_judge(json_t *permits, json_t *proofs, int bearable);
void halts_free(struct halts *halts);

bool halts_hold(const struct halts *halts, const char *namespace, const char *change);
int halts_places_taken(const struct halts *halts, const char *namespace, const char *change);

bool halts_any(const struct halts *halts);
bool halts_cross_namespaces(const struct halts *halts);

bool permit_is_from(const json_t *permit, const char *namespace);
