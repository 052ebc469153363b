/*
 * Reads JSON text without building a tree: several times cheaper than parsing, and indifferent to
 * what jansson refuses (NUL in keys, huge numbers, deep nesting). It finds where values begin and
 * end and does not validate them. Malformed text ends a loop early and never reads out of bounds.
 */
#pragma once

#include "drover/base.h"

/* The length of the value at the start of `text`; 0 if it is incomplete or malformed. */
size_t scan_value(struct span text);

/*
 * Both step through a container, starting from its whole text:
 *     for (struct span rest = object, key, value; scan_next_field(&rest, &key, &value);)
 * A key comes without its quotes and is not unescaped.
 */
bool scan_next_field(struct span *rest, struct span *key, struct span *value);
bool scan_next_element(struct span *rest, struct span *value);

/* The text of the value at a path of keys, or an empty span. */
#define scan_at(text, ...) scan_walk((text), (const char *const[]){ __VA_ARGS__, NULL })
struct span scan_walk(struct span text, const char *const *keys);

/* Likewise, but it runs on to the end of the text: for looking into a container that is large. */
#define scan_into(text, ...) scan_open((text), (const char *const[]){ __VA_ARGS__, NULL })
struct span scan_open(struct span text, const char *const *keys);

bool scan_is(struct span value, const char *string); /* for strings that need no escapes */
char *scan_string(struct span value);                /* unescaped copy; NULL if not a string */
int64_t scan_integer(struct span value);             /* quoted or not; 0 if it is none */

/* A copy of a Kubernetes object without metadata.managedFields. */
char *scan_without_managed_fields(struct span object);

/* The entry of that type in the conditions of a Kubernetes status. */
struct span scan_condition(struct span status, const char *type);
