/* Seeded numbers for property tests. */
#pragma once

#include "drover/base.h"

static inline int roll(uint64_t *seed, int sides)
{
    *seed = hash_number(HASH_START, *seed);
    return (int)((*seed >> 24) % (uint64_t)sides);
}
