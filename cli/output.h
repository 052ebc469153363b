#pragma once

#include "drover/json.h"

#define OUTPUT_FORMATS "yaml|json"

/* Prints one value as "json" or "yaml". Neither form holds a raw control character. */
void print_value(const json_t *value, const char *style);

/* Prints an array of Kubernetes objects as YAML documents, or with "json" as one v1 List. */
void print_objects(const json_t *objects, const char *style);
