/* Where copies of volumes must go, and where they are. */
#pragma once

#include "drover/json.h"

/* Extra copies: in other data centres, in other racks, and on other servers of the same rack. */
struct replication {
    int centers, racks, servers;
};

bool parse_replication(const char *digits, struct replication *replication);
int copies_of(struct replication replication);

/* A layout counts volume servers: {data centre: {rack: number}}. */
void layout_add(json_t *layout, const char *center, const char *rack, int servers);
bool layout_fits(const json_t *layout, struct replication replication);

/*
 * A copy is a volume as one server has it. The masters' account of it, `listed`, is as old as the
 * server's last heartbeat; the server's `own` is there only if it has been asked.
 */
struct topology {
    json_t *servers; /* by address: {center, rack, holds, free, shards, lastCopy, node, disk} */
    json_t *volumes; /* by id: {placement, servers: [address], listed, own: {address: copy}} */
    json_t *layout;
    int lacking;     /* volumes with too few copies */
    bool can_repair; /* one of those has a place for another */
    int shards;      /* of erasure-coded volumes */
};

/* Reads a master's /dir/status and /vol/status; false if they are something else. */
bool topology_read(const json_t *directory, const json_t *volumes, struct topology *topology);
/* Adds a volume server's /status; false if it is something else. */
bool topology_add_own(struct topology *topology, const char *address, const json_t *status);
void topology_free(struct topology *topology);

bool topology_has_room(const struct topology *topology, struct replication replication);

/*
 * The best server for a further copy, in place of the one on `leaver` (may be NULL): on a node of
 * its own if there is one, and else the emptiest. NULL if replication allows none.
 */
const char *topology_place(const struct topology *topology, const json_t *volume,
                           const char *leaver);

/* Whether each of the server's volumes has a place elsewhere that keeps its replication true. */
bool topology_can_empty(const struct topology *topology, const char *address);

/* Each gives the address of a copy, or NULL. */
const char *topology_crowded_copy(const struct topology *topology,
                                  const json_t *volume); /* it shares a node, and need not */
const char *topology_spare_copy(const struct topology *topology,
                                const json_t *volume); /* of a volume with too many */

int wanted_copies(const json_t *volume);
int extra_copies(const json_t *volume); /* negative if copies are missing */
bool is_tiered(const json_t *volume);   /* its copies share one file in a remote store */

/* By the account "listed" or "own", and without the copy at the address `except` (may be NULL). */
int count_read_only(const json_t *volume, const char *account, const char *except);

/* Counters of a copy, which only rise until it is vacuumed. */
int64_t copy_counter(const json_t *copy, const char *name);
int64_t copy_entries(const json_t *copy); /* those that are not deleted */
bool copies_count_alike(const json_t *one, const json_t *other);

/*
 * By how many entries two copies have certainly differed. Each copy's count is known only to lie
 * between its two accounts, so writes that go on meanwhile never show as a gap.
 */
int64_t volume_gap(const json_t *volume);
