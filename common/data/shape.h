/* The fields of Kubernetes' pod template and claim, by which an override is checked and merged. */
#pragma once

#include "drover/json.h"

struct shape_field {
    const char *name;
    enum { HOLDS_ONE, HOLDS_LIST, HOLDS_MAP } holder;
    const struct shape *shape;
    const char *merge_key; /* of a list that a patch merges into: "" if its items are scalars */
};

struct shape {
    const char *name;                 /* Kubernetes' name for it; of a scalar, what it must be */
    const struct shape_field *fields; /* ends in { 0 }; NULL: a scalar */
};

extern const struct shape shape_any, shape_text, shape_integer, shape_boolean, shape_port,
    shape_quantity;
extern const struct shape *const pod_template_shape, *const claim_shape;

const struct shape_field *shape_field_named(const struct shape *shape, const char *name);

/*
 * Both take a strategic merge patch as well as a whole object, and pass over the fields that
 * `newer` names (an array; may be NULL). The first appends a "path.of.field: cause" for each fault.
 */
void shape_check(const struct shape *shape, const json_t *value, const json_t *newer,
                 const char *path, json_t *faults);
void shape_drop_unknown(const struct shape *shape, json_t *value, const json_t *newer);

extern const char *const byte_quantities[]; /* the keys whose quantities count bytes */

/* Why the quantity under that key cannot be what its author meant; or NULL. */
const char *quantity_mistake(const char *key, const json_t *value);
