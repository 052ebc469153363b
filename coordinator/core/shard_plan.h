/* Which workers placement may use, when it runs, and the map that records its result. */
#pragma once

#include "coordinator/core/grants.h"

/* Changes only the workers' `planned` shards. */
void plan_update(struct grants *grants, const struct store *store, millis now);

/* `last`: no grant of this term follows it. The map is the caller's. */
struct shard_map *plan_map(const struct grants *grants, const struct store *store, millis now,
                           bool last);
