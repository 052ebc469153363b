/* Where copies of volumes must go, and where they are. */
#pragma once

#include "drover/json.h"

/* Extra copies: in other data centres, in other racks, and on other servers of the same rack. */
struct replication {
    int centers, racks, servers;
};

bool parse_replication(const char *digits, struct replication *replication);
int copies_of(struct replication replication);

/* A layout counts volume servers: {data centre: {rack: number}}. The number added may be negative.
 */
void layout_add(json_t *layout, const char *center, const char *rack, int servers);
bool layout_fits(const json_t *layout, struct replication replication);

struct topology {
    json_t *servers; /* by address: {center, rack, holds, lastCopy}; holds counts EC shards too */
    json_t *layout;
    int volumes, lacking, surplus; /* all, those with too few copies, and those with too many */
    bool has_free_slot;
};

/* Reads a master's /dir/status and /vol/status; false if they are something else. */
bool topology_read(const json_t *directory, const json_t *volumes, struct topology *topology);
void topology_free(struct topology *topology);
