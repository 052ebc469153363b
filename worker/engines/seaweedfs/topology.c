#include "worker/engines/seaweedfs/topology.h"

/* Replies are untrusted, so the work that one can cause is bounded. */
#define MOST_COPIES 32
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

static int small_number_at(const json_t *object, const char *key)
{
    return (int)MIN(MAX(integer_at(object, key), 0), 1 << 24);
}

static struct replication replication_of(const json_t *volume)
{
    const json_t *placement = json_at(volume, "placement");
    return (struct replication){ small_number_at(placement, "dc"),
                                 small_number_at(placement, "rack"),
                                 small_number_at(placement, "node") };
}

int wanted_copies(const json_t *volume)
{
    return copies_of(replication_of(volume));
}

int extra_copies(const json_t *volume)
{
    return (int)json_array_size(json_at(volume, "servers")) - wanted_copies(volume);
}

bool is_tiered(const json_t *volume)
{
    each_field(address, copy, json_at(volume, "listed"))
        if (!is_empty(string_at(copy, "RemoteStorageName")))
            return true;
    return false;
}

int count_read_only(const json_t *volume, const char *account, const char *except)
{
    int count = 0;
    each_field(address, copy, json_at(volume, account))
        count += !equal(address, except) && true_at(copy, "ReadOnly");
    return count;
}

int64_t copy_counter(const json_t *copy, const char *name)
{
    return MIN(MAX(integer_at(copy, name), 0), INT64_C(1) << 60);
}

int64_t copy_entries(const json_t *copy)
{
    return copy_counter(copy, "FileCount") - copy_counter(copy, "DeleteCount");
}

static int64_t copy_bytes(const json_t *copy)
{
    return copy_counter(copy, "Size") - copy_counter(copy, "DeletedByteCount");
}

bool copies_count_alike(const json_t *one, const json_t *other)
{
    return copy_entries(one) == copy_entries(other) && copy_bytes(one) == copy_bytes(other);
}

/* The masters count bytes in another way, so these can be compared only while nothing changes. */
static bool differs_in_bytes(const json_t *volume)
{
    const json_t *first = NULL;
    bool differs = false;
    each_field(address, own, json_at(volume, "own")) {
        const json_t *listed = json_at(volume, "listed", address);
        if (true_at(own, "ReadOnly") ||
            integer_at(listed, "FileCount") != integer_at(own, "FileCount") ||
            integer_at(listed, "DeleteCount") != integer_at(own, "DeleteCount"))
            return false;
        first = first ? first : own;
        differs |= copy_bytes(own) != copy_bytes(first);
    }
    return differs;
}

int64_t volume_gap(const json_t *volume)
{
    int64_t highest_least = 0, lowest_most = INT64_C(1) << 61;
    each_field(address, own, json_at(volume, "own")) {
        const json_t *listed = json_at(volume, "listed", address);
        if (!listed || integer_at(listed, "CompactRevision") != integer_at(own, "CompactRevision"))
            continue;
        int64_t least = copy_counter(listed, "FileCount") - copy_counter(own, "DeleteCount"),
                most = copy_counter(own, "FileCount") - copy_counter(listed, "DeleteCount");
        /* A copy that was loaded read-only counts with a Bloom filter. */
        int64_t error = true_at(own, "ReadOnly") ? copy_counter(own, "FileCount") / 200 : 0;
        highest_least = MAX(highest_least, MIN(least, most) - error);
        lowest_most = MIN(lowest_most, MAX(least, most) + error);
    }
    return MAX(highest_least - lowest_most, (int64_t)differs_in_bytes(volume));
}

static void add_to_layout(json_t *layout, const json_t *server)
{
    layout_add(layout, string_at(server, "center"), string_at(server, "rack"), 1);
}

/* Whether these copies, one for each server, are no more than replication allows of each kind. */
static bool layout_is_within(const json_t *layout, struct replication replication)
{
    int racks = 0, servers = 0, centers = (int)json_object_size(layout);
    each_field(center, its_racks, layout) {
        each_field(rack, count, its_racks) {
            racks++;
            servers += (int)json_integer_value(count);
        }
    }
    return centers - 1 <= replication.centers && racks - centers <= replication.racks &&
           servers - racks <= replication.servers;
}

static bool is_allowed(const struct topology *topology, const json_t *volume, const char *leaver,
                       const json_t *newcomer)
{
    json_auto_t *layout = json_object();
    if (newcomer)
        add_to_layout(layout, newcomer);
    each_field(address, copy, json_at(volume, "listed"))
        if (!equal(address, leaver))
            add_to_layout(layout, json_at(topology->servers, address));
    return layout_is_within(layout, replication_of(volume));
}

/* Whether a copy other than the one on `except` lies on the node of the server at `address`. */
static bool shares_node(const struct topology *topology, const json_t *volume, const char *address,
                        const char *except)
{
    const char *node = string_at(topology->servers, address, "node");
    each_field(holder, copy, json_at(volume, "listed"))
        if (node && !equal(holder, except) &&
            equal(node, string_at(topology->servers, holder, "node")))
            return true;
    return false;
}

static bool has_disk_for(const json_t *server, const json_t *volume)
{
    const char *disk = string_at(server, "disk");
    each_field(address, copy, json_at(volume, "own")) {
        const char *needed = string_at(copy, "DiskType");
        if (disk && !equal(disk, needed ? needed : ""))
            return false;
    }
    return true;
}

const char *topology_place(const struct topology *topology, const json_t *volume,
                           const char *leaver)
{
    const char *best = NULL;
    int64_t best_rank = 0;
    each_field(address, server, topology->servers) {
        int64_t rank = integer_at(server, "free");
        if (rank <= 0 || json_at(volume, "listed", address) || !has_disk_for(server, volume))
            continue;
        rank += shares_node(topology, volume, address, leaver) ? 0 : INT32_MAX;
        if (rank > best_rank && is_allowed(topology, volume, leaver, server)) {
            best = address;
            best_rank = rank;
        }
    }
    return best;
}

bool topology_can_empty(const struct topology *topology, const char *address)
{
    each_field(id, volume, topology->volumes)
        if (json_at(volume, "listed", address) &&
            (is_tiered(volume) ||
             (extra_copies(volume) <= 0 && !topology_place(topology, volume, address))))
            return false;
    return true;
}

const char *topology_crowded_copy(const struct topology *topology, const json_t *volume)
{
    each_field(address, copy, json_at(volume, "listed")) {
        if (!shares_node(topology, volume, address, address))
            continue;
        const char *place = topology_place(topology, volume, address);
        if (place && !shares_node(topology, volume, place, address))
            return address;
    }
    return NULL;
}

const char *topology_spare_copy(const struct topology *topology, const json_t *volume)
{
    const char *spare = NULL;
    each_field(address, copy, json_at(volume, "listed")) {
        if (extra_copies(volume) == 1 && !is_allowed(topology, volume, address, NULL))
            continue;
        if (!spare || shares_node(topology, volume, address, address))
            spare = address;
    }
    return extra_copies(volume) > 0 ? spare : NULL;
}

bool topology_has_room(const struct topology *topology, struct replication replication)
{
    json_auto_t *layout = json_object();
    each_field(address, server, topology->servers)
        if (integer_at(server, "free") > 0)
            add_to_layout(layout, server);
    return layout_fits(layout, replication);
}

static void add_copy(struct topology *topology, const json_t *copy, const char *address)
{
    auto_free char *id = format("%lld", integer_at(copy, "Id"));
    if (!json_at(topology->volumes, id))
        json_put(topology->volumes,
                 json_make("{placement: %p, servers: []}",
                           json_share(json_at(copy, "ReplicaPlacement"))),
                 id);
    json_t *holders = json_at(topology->volumes, id, "servers");
    if (json_array_size(holders) >= MOST_COPIES || json_has_string(holders, address))
        return;
    json_array_append_new(holders, json_string(address));
    json_put(topology->volumes, json_share(copy), id, "listed", address);
}

static void add_rack(struct topology *topology, const char *center, const json_t *rack,
                     const json_t *by_center)
{
    const char *name = string_at(rack, "Id");
    if (!center || !name)
        return;
    each_element(node, json_at(rack, "DataNodes")) {
        const char *address = string_at(node, "Url");
        const json_t *held = address ? json_at(by_center, center, name, address) : NULL;
        if (!held || json_at(topology->servers, address))
            continue; /* it came or went between the two replies */
        int volumes = MAX(small_number_at(node, "Volumes"), (int)json_array_size(held));
        int shards = small_number_at(node, "EcShards");
        /* As the masters count: a tiered volume takes no slot, and shards take one for ten. */
        int taken = volumes + (shards ? shards / 10 + 1 : 0);
        each_element(copy, held)
            taken -= !is_empty(string_at(copy, "RemoteStorageName"));
        /* Whether the other shards would be enough is not in these replies. */
        json_t *server = json_make(
            "{center: %s, rack: %s, holds: %d, free: %d, lastCopy: %p}", center, name,
            volumes + shards, small_number_at(node, "Max") - taken, shards ? json_true() : NULL);
        json_put(server, shards ? json_integer(shards) : NULL, "shards");
        json_put(topology->servers, server, address);
        topology->shards = MIN(topology->shards + shards, 1 << 24);
        add_to_layout(topology->layout, server);
        each_element(copy, held)
            add_copy(topology, copy, address);
    }
}

static void count_copies(struct topology *topology)
{
    int searches = MOST_SEARCHES / MAX((int)json_object_size(topology->servers), 1);
    each_field(id, volume, topology->volumes) {
        const json_t *holders = json_at(volume, "servers");
        if (json_array_size(holders) == 1)
            json_put(topology->servers, json_true(), json_string_value(json_array_get(holders, 0)),
                     "lastCopy");
        if (extra_copies(volume) >= 0)
            continue;
        topology->lacking++;
        if (!topology->can_repair && topology->lacking <= searches)
            topology->can_repair = topology_place(topology, volume, NULL);
    }
}

bool topology_read(const json_t *directory, const json_t *volumes, struct topology *topology)
{
    const json_t *by_center = json_at(volumes, "Volumes", "DataCenters");
    if (!json_is_object(json_at(directory, "Topology")) || !json_is_object(by_center))
        return false;
    *topology = (struct topology){
        .servers = json_object(),
        .volumes = json_object(),
        .layout = json_object(),
    };
    each_element(center, json_at(directory, "Topology", "DataCenters"))
        each_element(rack, json_at(center, "Racks"))
            add_rack(topology, string_at(center, "Id"), rack, by_center);
    count_copies(topology);
    return true;
}

bool topology_add_own(struct topology *topology, const char *address, const json_t *status)
{
    const json_t *copies = json_at(status, "Volumes");
    json_t *server = json_at(topology->servers, address);
    if (!server || (!json_is_array(copies) && !json_is_null(copies)))
        return false;
    const char *disk = string_at(json_array_get(json_at(status, "DiskStatuses"), 0), "disk_type");
    json_put(server, json_string(disk ? disk : ""), "disk");
    each_element(copy, copies) {
        auto_free char *id = format("%lld", integer_at(copy, "Id"));
        json_t *volume = json_at(topology->volumes, id);
        if (volume && json_object_size(json_at(volume, "own")) < MOST_COPIES)
            json_put(volume, json_share(copy), "own", address);
    }
    return true;
}

void topology_free(struct topology *topology)
{
    json_decref(topology->servers);
    json_decref(topology->volumes);
    json_decref(topology->layout);
}
