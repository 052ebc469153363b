/* What roster.c, feed.c and children.c share. */
#pragma once

#include <utlist.h>

#include "worker/schedule/roster.h"

/* Both declare their variable. The body may free that slot, and no other. */
#define each_slot_of_shard(slot, roster, shard)                                                    \
    for (struct slot * (slot), *slot##_rest = (roster)->by_shard[shard];                           \
         ((slot) = slot##_rest) && (slot##_rest = (slot)->shard_next, true);)
#define each_slot_of_space(slot, space)                                                            \
    for (struct slot * (slot), *slot##_rest = (space)->slots;                                      \
         ((slot) = slot##_rest) && (slot##_rest = (slot)->space_next, true);)

struct slot *slot_find(const struct roster *roster, const char *namespace, const char *name);
struct slot *slot_obtain(struct roster *roster, const char *namespace, const char *name);

/* Makes a pass due for a real change. */
void slot_changed(struct roster *roster, struct slot *slot);

/* Ends every change to a slot: lets its pass run or holds it, and frees it if nothing is left. */
void slot_settle(struct roster *roster, struct slot *slot);

/* Opens and closes shards after `fed` or the watches' progress changed. */
void roster_review_shards(struct roster *roster);

/* Counts what the slot holds, and parks it if that takes its namespace past the limit. */
void slot_weigh(struct roster *roster, struct slot *slot);
/* Has the slot's shard listed again if it may lack children. Returns whether its pass must wait. */
bool slot_relist_if_due(struct roster *roster, struct slot *slot, millis now);

void feed_apply_staged(struct roster *roster, struct slot *slot);
void feed_drop_staged(struct slot *slot);
