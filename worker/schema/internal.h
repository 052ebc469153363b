#pragma once

#include "drover/schema.h"

#define VALIDATIONS "x-kubernetes-validations"

/* The YAML files, embedded by the build. */
struct schema_source {
    const char *path; /* below worker/ */
    const char *text;
};

extern const struct schema_source schema_sources[]; /* ends with a NULL path */

/* Adds to DroverCluster's schema the engine enum and the CEL rules that the role tables imply. */
void schema_add_engine_rules(json_t *schema);

void schema_add_rule(json_t *schema, json_t *rule); /* steals the rule */
