#pragma once

#include "drover/json.h"

#define OUTPUT_FORMATS "yaml|json"

/* Prints an array of Kubernetes objects as YAML documents, or with "json" as one v1 List. */
void print_objects(const json_t *objects, const char *style);
