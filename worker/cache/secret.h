/* The data of a Secret, decoded. */
#pragma once

#include "drover/json.h"

struct secret *secret_read(struct span data); /* the JSON text of base64 values */
size_t secret_size(const struct secret *secret);
void secret_free(struct secret *secret);

const char *secret_value(const struct secret *secret, const char *key); /* borrowed, or NULL */
json_t *secret_data(const struct secret *secret);                       /* as it was read */
