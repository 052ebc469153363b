#pragma once

#include "drover/yaml.h"

/* Where one value of a map or list stood. */
struct yaml_mark {
    const json_t *parent, *value;
    const char *key; /* NULL in a list */
    size_t index;
    struct yaml_place place;
};

struct yaml_file {
    json_t *documents;
    json_t *retained;    /* what marks point to and documents do not hold */
    struct buffer marks; /* of struct yaml_mark */
};

/* The value of an unquoted scalar; NULL for infinity and NaN, which JSON lacks. */
json_t *yaml_resolve(const char *text);
