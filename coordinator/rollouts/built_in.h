/* The DroverRollout that governs restarts which nobody asked for, where no other does. Pure. */
#pragma once

#include "drover/budget.h"
#include "drover/shards.h"

json_t *built_in_rollout(int settle_percent); /* as the leader creates it; the caller's */
bool waits_for_built_in(const struct budget_book *book, const struct resource *cluster);
