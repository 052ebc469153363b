/* A component's `flags`, merged by name into its command line. */
#pragma once

#include "worker/model/cluster.h"

bool flags_check(const struct component *c, struct error *error);    /* "flags.NAME: cause" */
const char *flag_value(const struct component *c, const char *name); /* NULL: it is not given */

/* A flag that `args` has is replaced in place; the others follow, sorted by name. */
void flags_merge(const struct component *c, json_t *args);

/* Keeps the kubelet from expanding $(NAME) in a user's text, in args and env values. */
const char *escape_variables(const char *text);
