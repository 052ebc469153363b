#pragma once

#include "drover/patch.h"

/* A field that is, or leads to, a list that merges. Every other list is replaced whole. */
struct patch_rule {
    const char *field;
    const struct patch_rule *inside; /* of the map, or of each item; ends with a NULL field */
    bool merges;
    const char *key; /* what identifies an item; NULL in a set of scalars */
};

const struct patch_rule *patch_rules(enum patch_target target);
struct patch_rule patch_rule_for(const struct patch_rule *rules, const char *field);
