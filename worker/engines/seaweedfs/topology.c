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

/* Negative if copies are missing. */
static int extra_copies(const json_t *volume)
{
    return (int)json_array_size(json_at(volume, "servers")) - copies_of(replication_of(volume));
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

/* Whether some server could take a copy, in place of the one on `leaver` (may be NULL). */
static bool has_place(const struct topology *topology, const json_t *volume, const char *leaver)
{
    const json_t *holders = json_at(volume, "servers");
    each_field(address, server, topology->servers) {
        if (integer_at(server, "free") <= 0 || json_has_string(holders, address))
            continue;
        json_auto_t *layout = json_object();
        add_to_layout(layout, server);
        each_element(holder, holders)
            if (!equal(json_string_value(holder), leaver))
                add_to_layout(layout, json_at(topology->servers, json_string_value(holder)));
        if (layout_is_within(layout, replication_of(volume)))
            return true;
    }
    return false;
}

bool topology_can_empty(const struct topology *topology, const char *address)
{
    each_field(id, volume, topology->volumes)
        if (json_has_string(json_at(volume, "servers"), address) && extra_copies(volume) <= 0 &&
            !has_place(topology, volume, address))
            return false;
    return true;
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
    if (json_array_size(holders) < MOST_COPIES)
        json_array_append_new(holders, json_string(address));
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
        /* Whether the other shards would be enough is not in these replies. */
        json_t *server = json_make(
            "{center: %s, rack: %s, holds: %d, free: %d, lastCopy: %p}", center, name,
            volumes + shards, small_number_at(node, "Max") - volumes, shards ? json_true() : NULL);
        json_put(topology->servers, server, address);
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
        each_element(holder, holders) {
            json_t *server = json_at(topology->servers, json_string_value(holder));
            if (json_array_size(holders) == 1)
                json_put(server, json_true(), "lastCopy");
            if (extra_copies(volume) > 0)
                json_put(server, json_true(), "surplus");
        }
        if (extra_copies(volume) >= 0)
            continue;
        topology->lacking++;
        if (!topology->can_repair && topology->lacking <= searches)
            topology->can_repair = has_place(topology, volume, NULL);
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
        .has_free_slot = integer_at(directory, "Topology", "Free") > 0,
    };
    each_element(center, json_at(directory, "Topology", "DataCenters"))
        each_element(rack, json_at(center, "Racks"))
            add_rack(topology, string_at(center, "Id"), rack, by_center);
    count_copies(topology);
    return true;
}

void topology_free(struct topology *topology)
{
    json_decref(topology->servers);
    json_decref(topology->volumes);
    json_decref(topology->layout);
}
