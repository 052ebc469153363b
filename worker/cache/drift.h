/* Telling whether a live object still has our fields, and taking back those that it has lost. */
#pragma once

#include "worker/cache/child.h"

/* Whether every field of `wanted` has the same value in `live`, which may have more. */
bool fields_agree(const json_t *wanted, struct span live);

/*
 * Server-side apply removes only fields that an earlier apply set. This gives the JSON patch that
 * makes it so for the fields of our own POST and, with `others_too`, for whatever anyone else wrote
 * into the spec or data. NULL: there are none.
 */
json_t *plan_takeover(const struct child *child, bool others_too);
