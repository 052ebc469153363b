/* Small fields that the Lease and its shard map have in common. */
#pragma once

#include "drover/json.h"

json_t *nonce_to_json(uint64_t nonce);  /* sixteen hexadecimal digits */
uint64_t nonce_parse(const char *text); /* 0 for anything else */
