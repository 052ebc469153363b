/*
 * A mistake is a part of a spec that can be carried out, but cannot be what its author meant. A new
 * cluster is refused for one. A cluster that exists goes on, and its status names the mistake.
 */
#pragma once

#include "drover/json.h"

/* Returns {mistakes: [text], warnings: [text]}, each "path.of.field: cause". Any JSON will do. */
json_t *spec_mistakes(const json_t *spec);
const char *first_mistake(const json_t *found); /* or NULL */

/* A create ignores the unknown fields of a StatefulSet's templates, but an apply refuses them. */
void drop_unknown_fields(const json_t *newer_fields, json_t *statefulset);
