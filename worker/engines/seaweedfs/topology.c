#include "worker/engines/seaweedfs/topology.h"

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

static int64_t small_number_at(const json_t *object, const char *key)
{
    return MIN(MAX(integer_at(object, key), 0), INT32_MAX);
}

/* `copies` is by volume id: {wanted, servers: [address]}. */
static void add_copy(json_t *copies, const json_t *volume, const char *address)
{
    const json_t *placement = json_at(volume, "ReplicaPlacement");
    int64_t wanted = 1 + small_number_at(placement, "dc") + small_number_at(placement, "rack") +
                     small_number_at(placement, "node");
    auto_free char *id = format("%lld", integer_at(volume, "Id"));
    if (!json_at(copies, id))
        json_put(copies, json_make("{wanted: %ld, servers: []}", wanted), id);
    json_array_append_new(json_at(copies, id, "servers"), json_string(address));
}

static void add_rack(struct topology *topology, const char *center, const json_t *rack,
                     const json_t *volumes, json_t *copies)
{
    const char *name = string_at(rack, "Id");
    if (!center || !name)
        return;
    each_element(node, json_at(rack, "DataNodes")) {
        const char *address = string_at(node, "Url");
        const json_t *held = address ? json_at(volumes, center, name, address) : NULL;
        if (!held || json_at(topology->servers, address))
            continue; /* it came or went between the two replies */
        int64_t holds = MAX(small_number_at(node, "Volumes"), (int64_t)json_array_size(held));
        int64_t shards = small_number_at(node, "EcShards");
        /* Whether the other shards would be enough is not in these replies. */
        json_put(topology->servers,
                 json_make("{center: %s, rack: %s, holds: %ld, lastCopy: %p}", center, name,
                           holds + shards, json_boolean(shards)),
                 address);
        layout_add(topology->layout, center, name, 1);
        each_element(volume, held)
            add_copy(copies, volume, address);
    }
}

bool topology_read(const json_t *directory, const json_t *volumes, struct topology *topology)
{
    const json_t *by_center = json_at(volumes, "Volumes", "DataCenters");
    if (!json_is_object(json_at(directory, "Topology")) || !json_is_object(by_center))
        return false;
    *topology = (struct topology){
        .servers = json_object(),
        .layout = json_object(),
        .has_free_slot = integer_at(directory, "Topology", "Free") > 0,
    };
    json_auto_t *copies = json_object();
    each_element(center, json_at(directory, "Topology", "DataCenters"))
        each_element(rack, json_at(center, "Racks"))
            add_rack(topology, string_at(center, "Id"), rack, by_center, copies);

    each_field(id, volume, copies) {
        const json_t *servers = json_at(volume, "servers");
        int64_t found = (int64_t)json_array_size(servers);
        topology->volumes++;
        topology->lacking += found < integer_at(volume, "wanted");
        topology->surplus += found > integer_at(volume, "wanted");
        if (found == 1)
            json_put(topology->servers, json_true(), json_string_value(json_array_get(servers, 0)),
                     "lastCopy");
    }
    return true;
}

void topology_free(struct topology *topology)
{
    json_decref(topology->servers);
    json_decref(topology->layout);
}
