/*
 * The schemas of Drover's kinds, built from worker/schema/<kind>.yaml, each engine's schema.yaml
 * and the role tables. JSON results are the caller's, and texts are scratch memory.
 */
#pragma once

#include "drover/json.h"

#define API_GROUP "drover.dev"
#define API_VERSION API_GROUP "/v1"

/* {DroverCluster: {names, scope, columns, schema}, ...}. It parses the embedded files: keep it. */
json_t *schema_kinds(void);

json_t *schema_crds(void); /* an array of CustomResourceDefinitions */

/* Admission policies and their bindings, for what a CRD cannot see and for warnings. */
json_t *schema_policies(void);

/*
 * Checks a value as the API server would, except for CEL rules. Like the server, it first removes
 * from `value` the declared fields that are null. Returns an array of faults, each
 * {path, cause, needsText}; the last is true where a string belongs and something else stands.
 */
json_t *schema_check(const json_t *schema, json_t *value);

/* The same for a whole resource: its metadata is checked too, and its status is removed. */
json_t *schema_check_resource(const json_t *schema, json_t *resource);

/* The values of an array of scalars, as "a, b or c". */
const char *schema_list_words(const json_t *words);

/* "did you mean b?", or else "expected a, b or c". */
const char *schema_suggest(const char *word, const json_t *candidates);
