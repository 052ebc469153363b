#include "worker/engines/seaweedfs/topology.h"

#include <utlist.h>

/* Replies are untrusted, so the work that one can cause is bounded. */
#define MOST_COPIES 32
#define MOST_SERVERS 4096
#define MOST_SEARCHES 100000 /* pairs of a volume that lacks a copy and a server */

bool parse_replication(const char *digits, struct replication *replication)
{
    if (!digits || strlen(digits) != 3 || strspn(digits, "012") != 3)
        return false;
    *replication = (struct replication){ digits[0] - '0', digits[1] - '0', digits[2] - '0' };
    return true;
}

int copies_of(struct replication replication)
{
    return 1 + replication.centers + replication.racks + replication.servers;
}

void layout_add(json_t *layout, const char *center, const char *rack, int servers)
{
    json_put(layout, json_integer(integer_at(layout, center, rack) + servers), center, rack);
}

static int count_racks(const json_t *racks, int least_servers)
{
    int count = 0;
    each_field(rack, servers, racks)
        count += json_integer_value(servers) >= least_servers;
    return count;
}

/* The masters want every rack that they use in the main data centre to be fit for the main rack. */
bool layout_fits(const json_t *layout, struct replication replication)
{
    int centers = 0;
    bool has_main_center = false;
    each_field(center, racks, layout) {
        centers += count_racks(racks, 1) > 0;
        has_main_center |= count_racks(racks, 1 + replication.servers) > replication.racks;
    }
    return has_main_center && centers > replication.centers;
}

/* Counting copies ------------------------------------------------------------------------------ */

const struct copy *copy_on(const struct copy *copies, const struct server *server)
{
    while (copies && copies->server != server)
        copies = copies->next;
    return copies;
}

int count_copies(const struct copy *copies)
{
    int count = 0;
    each_link(copy, copies)
        count++;
    return count;
}

int count_read_only(const struct copy *copies, const struct server *except)
{
    int count = 0;
    each_link(copy, copies)
        count += copy->server != except && copy->is_read_only;
    return count;
}

int64_t copy_entries(const struct copy *copy)
{
    return copy->writes - copy->deletions;
}

static int64_t copy_bytes(const struct copy *copy)
{
    return copy->size - copy->deleted_size;
}

bool copies_count_alike(const struct copy *one, const struct copy *other)
{
    return copy_entries(one) == copy_entries(other) && copy_bytes(one) == copy_bytes(other);
}

bool all_count_alike(const struct copy *copies, const struct server *except)
{
    const struct copy *first = copies && copies->server == except ? copies->next : copies;
    each_link(copy, first)
        if (copy->server != except && !copies_count_alike(copy, first))
            return false;
    return true;
}

/* The masters count bytes in another way, so these can be compared only while nothing changes. */
static bool differs_in_bytes(const struct volume *volume)
{
    bool differs = false;
    each_link(own, volume->own) {
        const struct copy *listed = copy_on(volume->listed, own->server);
        if (own->is_read_only || !listed || listed->writes != own->writes ||
            listed->deletions != own->deletions)
            return false;
        differs |= copy_bytes(own) != copy_bytes(volume->own);
    }
    return differs;
}

int64_t volume_gap(const struct volume *volume)
{
    int64_t highest_least = 0, lowest_most = INT64_C(1) << 61;
    each_link(own, volume->own) {
        const struct copy *listed = copy_on(volume->listed, own->server);
        if (!listed || listed->vacuums != own->vacuums)
            continue;
        int64_t least = listed->writes - own->deletions, most = own->writes - listed->deletions;
        /* A copy that was loaded read-only counts with a Bloom filter. */
        int64_t error = own->is_read_only ? own->writes / 200 : 0;
        highest_least = MAX(highest_least, MIN(least, most) - error);
        lowest_most = MIN(lowest_most, MAX(least, most) + error);
    }
    return MAX(highest_least - lowest_most, (int64_t)differs_in_bytes(volume));
}

/* Placing copies ------------------------------------------------------------------------------- */

/* Whether its copies would then be no more than replication allows of each kind. */
static bool is_allowed(const struct volume *volume, const struct server *leaver,
                       const struct server *newcomer)
{
    json_auto_t *layout = json_object();
    if (newcomer)
        layout_add(layout, newcomer->center, newcomer->rack, 1);
    each_link(copy, volume->listed)
        if (copy->server != leaver)
            layout_add(layout, copy->server->center, copy->server->rack, 1);

    int racks = 0, servers = 0, centers = (int)json_object_size(layout);
    each_field(center, its_racks, layout) {
        each_field(rack, count, its_racks) {
            racks++;
            servers += (int)json_integer_value(count);
        }
    }
    struct replication most = volume->listed->replication;
    return centers - 1 <= most.centers && racks - centers <= most.racks &&
           servers - racks <= most.servers;
}

/* Whether a copy other than the one on `except` lies on the server's node. */
static bool shares_node(const struct volume *volume, const struct server *server,
                        const struct server *except)
{
    each_link(copy, volume->listed)
        if (server->node && copy->server != except && equal(server->node, copy->server->node))
            return true;
    return false;
}

static bool can_take(const struct server *server, const struct volume *volume)
{
    each_link(copy, volume->own)
        if (server->disk && !equal(server->disk, copy->disk))
            return false;
    return server->free > 0 && !server->takes_no_copies && !copy_on(volume->listed, server);
}

struct server *topology_place(const struct topology *topology, const struct volume *volume,
                              const struct server *leaver)
{
    struct server *best = NULL;
    int64_t best_rank = 0;
    each_link(server, topology->servers) {
        int64_t rank =
            (int64_t)server->free + (shares_node(volume, server, leaver) ? 0 : INT32_MAX);
        if (rank > best_rank && can_take(server, volume) && is_allowed(volume, leaver, server)) {
            best = server;
            best_rank = rank;
        }
    }
    return best;
}

bool topology_can_empty(const struct topology *topology, const struct server *server)
{
    each_volume(volume, topology)
        if (copy_on(volume->listed, server) &&
            (volume->is_tiered ||
             (volume->extra <= 0 && !topology_place(topology, volume, server))))
            return false;
    return true;
}

const struct server *crowded_copy(const struct topology *topology, const struct volume *volume)
{
    each_link(copy, volume->listed) {
        if (!shares_node(volume, copy->server, copy->server))
            continue;
        const struct server *place = topology_place(topology, volume, copy->server);
        if (place && !shares_node(volume, place, copy->server))
            return copy->server;
    }
    return NULL;
}

const struct server *spare_copy(const struct volume *volume)
{
    const struct copy *spare = NULL;
    each_link(copy, volume->listed) {
        if (volume->extra == 1 && !is_allowed(volume, copy->server, NULL))
            continue;
        if (!spare || shares_node(volume, copy->server, copy->server))
            spare = copy;
    }
    return volume->extra > 0 && spare ? spare->server : NULL;
}

bool topology_fits(const struct topology *topology, struct replication replication, bool by_room)
{
    json_auto_t *layout = json_object();
    each_link(server, topology->servers)
        layout_add(layout, server->center, server->rack, !by_room || server->free > 0);
    return layout_fits(layout, replication);
}

/* Reading -------------------------------------------------------------------------------------- */

static int64_t counter_at(const json_t *object, const char *key)
{
    return MIN(MAX(integer_at(object, key), 0), INT64_C(1) << 60);
}

static int small_number_at(const json_t *object, const char *key)
{
    return (int)MIN(counter_at(object, key), 1 << 24);
}

static void read_copy(const json_t *json, struct copy *copy)
{
    const json_t *placement = json_at(json, "ReplicaPlacement");
    const char *disk = string_at(json, "DiskType");
    *copy = (struct copy){
        .next = copy->next,
        .id = MIN(counter_at(json, "Id"), UINT32_MAX),
        .replication = { small_number_at(placement, "dc"), small_number_at(placement, "rack"),
                         small_number_at(placement, "node") },
        .disk = disk ? disk : "",
        .is_read_only = true_at(json, "ReadOnly"),
        .is_tiered = !is_empty(string_at(json, "RemoteStorageName")),
        .writes = counter_at(json, "FileCount"),
        .deletions = counter_at(json, "DeleteCount"),
        .size = counter_at(json, "Size"),
        .deleted_size = counter_at(json, "DeletedByteCount"),
        .vacuums = counter_at(json, "CompactRevision"),
    };
}

static void add_copy(struct copy **copies, struct copy *copy)
{
    if (count_copies(*copies) < MOST_COPIES && !copy_on(*copies, copy->server))
        LL_PREPEND(*copies, copy);
}

static void add_rack(struct topology *topology, const char *center, const json_t *rack,
                     const json_t *by_center, struct copy **copies)
{
    const char *name = string_at(rack, "Id");
    each_element(node, center && name ? json_at(rack, "DataNodes") : NULL) {
        const char *address = string_at(node, "Url");
        json_t *held = address ? json_at(by_center, center, name, address) : NULL;
        if (!held || topology->server_count == MOST_SERVERS)
            continue; /* it came or went between the two replies */
        struct server **end = &topology->servers;
        while (*end && !equal((*end)->address, address))
            end = &(*end)->next;
        topology->server_count++;
        if (*end)
            continue;

        int volumes = MAX(small_number_at(node, "Volumes"), (int)json_array_size(held));
        int shards = small_number_at(node, "EcShards");
        /* As the masters count: a tiered volume takes no slot, and shards take one for ten. */
        int slots = small_number_at(node, "Max") - volumes - (shards ? shards / 10 + 1 : 0);
        struct server *server = PREPEND_NEW(*end);
        /* Whether the other shards would be enough is not in these replies. */
        *server = (struct server){ .address = address,
                                   .center = center,
                                   .rack = name,
                                   .holds = volumes + shards,
                                   .free = slots,
                                   .shards = shards,
                                   .has_last_copy = shards };
        topology->shards = MIN(topology->shards + shards, 1 << 24);
        each_element(json, held) {
            read_copy(json, PREPEND_NEW(*copies));
            (*copies)->server = server;
            server->free += (*copies)->is_tiered;
        }
    }
}

static int descending(const struct copy *one, const struct copy *other)
{
    return (one->id < other->id) - (one->id > other->id);
}

static void gather_volumes(struct topology *topology, struct copy *copies)
{
    LL_SORT(copies, descending);
    each_link(copy, copies)
        topology->volume_count += !copy->next || copy->next->id != copy->id;
    /* Filled from the back. The spare one at the end is where that starts. */
    topology->volumes = keep_zeroed(topology->volume_count + 1, sizeof(struct volume));
    struct volume *volume = topology->volumes + topology->volume_count;
    struct copy *copy, *next;
    LL_FOREACH_SAFE(copies, copy, next) {
        if (!volume->listed || volume->id != copy->id)
            (--volume)->id = copy->id;
        volume->is_tiered |= copy->is_tiered;
        add_copy(&volume->listed, copy);
    }
}

static void count_lacking(struct topology *topology)
{
    int searches = MOST_SEARCHES / MAX(topology->server_count, 1);
    each_volume(volume, topology) {
        snprintf(volume->name, sizeof(volume->name), "%u", (unsigned)volume->id);
        volume->wanted = copies_of(volume->listed->replication);
        volume->extra = count_copies(volume->listed) - volume->wanted;
        volume->listed->server->has_last_copy |= !volume->listed->next;
        topology->lacking += volume->extra < 0;
        if (volume->extra < 0 && !topology->can_repair && topology->lacking <= searches)
            topology->can_repair = topology_place(topology, volume, NULL);
    }
}

bool topology_read(const json_t *directory, const json_t *volumes, struct topology *topology)
{
    const json_t *by_center = json_at(volumes, "Volumes", "DataCenters");
    if (!json_is_object(json_at(directory, "Topology")) || !json_is_object(by_center))
        return false;
    *topology = (struct topology){ 0 };
    struct copy *copies = NULL;
    each_element(center, json_at(directory, "Topology", "DataCenters"))
        each_element(rack, json_at(center, "Racks"))
            add_rack(topology, string_at(center, "Id"), rack, by_center, &copies);
    gather_volumes(topology, copies);
    count_lacking(topology);
    return true;
}

bool inventory_read(const json_t *status, struct inventory *own)
{
    const json_t *given = json_at(status, "Volumes");
    const char *disk = string_at(json_array_get(json_at(status, "DiskStatuses"), 0), "disk_type");
    *own = (struct inventory){ .disk = disk ? disk : "" };
    each_element(json, given)
        read_copy(json, PREPEND_NEW(own->copies));
    return json_is_array(given) || json_is_null(given);
}

void topology_add_own(struct topology *topology, struct server *server, struct inventory own)
{
    struct copy *copy, *next;
    server->disk = own.disk;
    LL_FOREACH_SAFE(own.copies, copy, next) {
        struct volume *volume = topology_volume_of(topology, copy->id);
        copy->server = server;
        if (volume)
            add_copy(&volume->own, copy);
    }
}

static int by_id(const void *wanted, const void *volume)
{
    int64_t one = *(const int64_t *)wanted, other = ((const struct volume *)volume)->id;
    return (one > other) - (one < other);
}

struct volume *topology_volume_of(const struct topology *topology, int64_t id)
{
    return bsearch(&id, topology->volumes, topology->volume_count, sizeof(struct volume), by_id);
}

struct volume *topology_volume(const struct topology *topology, const char *name)
{
    struct volume *volume = topology_volume_of(topology, strtoll(name, NULL, 10));
    return volume && equal(volume->name, name) ? volume : NULL;
}

struct server *topology_server(const struct topology *topology, const struct member *m)
{
    struct server *server = topology->servers;
    while (server && server->member != m)
        server = server->next;
    return server;
}
