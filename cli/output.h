#pragma once

#include "drover/json.h"

/* clang-format off */
#define OUTPUT_FLAG(style, help) { "output", 'o', "FORMAT", help, .string = &(style), .choices = "yaml|json" }
/* clang-format on */

/* Prints one value as "json" or "yaml". Neither form holds a raw control character. */
void print_value(const json_t *value, const char *style);

void print_list(const json_t *objects, const char *style); /* as one v1 List */

/* Prints an array of Kubernetes objects as YAML documents, or with "json" as one v1 List. */
void print_objects(const json_t *objects, const char *style);
