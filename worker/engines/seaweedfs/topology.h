/* Where copies of volumes must go, and where they are. */
#pragma once

#include "drover/json.h"

/* Extra copies: in other data centres, in other racks, and on other servers of the same rack. */
struct replication {
    int centers, racks, servers;
};

bool parse_replication(const char *digits, struct replication *replication);
int copies_of(struct replication replication);

/* A layout counts volume servers: {data centre: {rack: number}}.
 */
void layout_add(json_t *layout, const char *center, const char *rack, int servers);
bool layout_fits(const json_t *layout, struct replication replication);

struct topology {
    json_t *servers; /* by address: {center, rack, holds, free, lastCopy, surplus} */
    json_t *volumes; /* by id: {placement, servers: [address]} */
    json_t *layout;
    int lacking;     /* volumes with too few copies */
    bool can_repair; /* one of those has a place for another */
    bool has_free_slot;
};

/* Reads a master's /dir/status and /vol/status; false if they are something else. */
bool topology_read(const json_t *directory, const json_t *volumes, struct topology *topology);
void topology_free(struct topology *topology);

/* Whether each of the server's volumes has a place elsewhere that keeps its replication true. */
bool topology_can_empty(const struct topology *topology, const char *address);
