/* Which worker should have which shard. */
#pragma once

#include "drover/shards.h"

/* From this many clusters on, no worker has more than 5% above the mean, if shards allow it. */
#define LARGE_FLEET 1000

struct placement {
    const int *clusters;      /* how many are in each shard */
    struct shard_set *shares; /* one for each worker; changed in place */
    int workers;
};

/* Hands out shards that are in no share, and moves no other. */
void placement_fill(const struct placement *placement, struct shard_set unplaced);

/*
 * Moves shards if a worker has next to none, or too many clusters, and then until the shares are
 * well within that limit. A second call with the same counts moves nothing.
 */
void placement_even_out(const struct placement *placement);

int clusters_in(const int *clusters, struct shard_set shards);
