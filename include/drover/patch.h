/* Kubernetes' strategic merge patch, for the types that users may override. */
#pragma once

#include "drover/json.h"

enum patch_target { PATCH_POD_TEMPLATE, PATCH_CLAIM_TEMPLATE };

/*
 * Returns a new value that shares nothing with the inputs, as `kubectl patch --type strategic`
 * would. On a bad patch it returns NULL, and the error starts with the path of the fault within the
 * patch: "spec.containers[0]: lacks the merge key name".
 *
 * Where kubectl would copy nulls and directives into its result, as in a new list item, they are
 * left out. As in kubectl, a map with a $patch is dropped if the original has no such field.
 */
json_t *strategic_merge(enum patch_target target, const json_t *original, const json_t *patch,
                        struct error *error);
