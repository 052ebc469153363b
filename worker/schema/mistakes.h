/* The checks of worker/model/mistakes.c, in CEL. Each refuses only a mistake that is new. */
#pragma once

#include "worker/schema/tables.h"

/* Adds to the schema of a DroverCluster's spec the `mistakes` that an engine's bounds imply. */
void schema_add_mistakes(json_t *spec, const struct engine *engine);

/* Turns {when, message, fieldPath} into rules of that schema. */
void schema_refuse_new(json_t *schema, const json_t *mistake);

/* Admission policies and their bindings, for what a CRD cannot see and for warnings. */
json_t *schema_policies(void);

/* True of a spec, named `self`, whose setting does not fit. A CRD cannot look into a template. */
const char *bound_is_broken(const struct engine *owner, const struct bound *bound,
                            bool sees_templates);
const char *bound_message(const struct bound *bound);
