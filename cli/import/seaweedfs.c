/* The SeaweedFS operator's Seaweed. Its pools inherit from `volume`, and all from the spec. */
#include "cli/import/conversion.h"

static void convert_pods(struct conversion *c, json_t *from, json_t *component)
{
    carry_scheduling(c, from, component);
    carry_map(from, "annotations", component, "metadata");
    give_container(c, take(from, "imagePullPolicy"), component, "imagePullPolicy");
}

static json_t *convert_component(struct conversion *c, json_t *from, const json_t *inherited,
                                 const char *name, const char *role)
{
    json_t *component = component_in(c, name, role);
    json_object_update_new(component, json_deep_copy(inherited));
    give(take(from, "replicas"), component, "replicas");
    if (!equal(role, "s3"))
        give(as_text(take(from, "requests", "storage")), component, "storage", "size");
    carry_quantities(from, component);
    convert_pods(c, from, component);
    give_container(c, take(from, "env"), component, "env");
    carry_flags(c, json_at(from, "extraArgs"), true, role, component);
    expect(c, from, "metricsPort", json_integer(9327), "every pod serves metrics on 9327");
    leave(c, from, "config",
          "Drover writes the configuration; to keep a filer's database, set seaweedfs.filerStore");
    return component;
}

static json_t *convert_pool(struct conversion *c, json_t *from, const json_t *inherited,
                            const char *name)
{
    static const char *const flags[][2] = {
        { "compactionMBps", "compactionMBps" },
        { "fileSizeLimitMB", "fileSizeLimitMB" },
        { "idleTimeout", "idleTimeout" },
        { "maxVolumeCounts", "max" },
        { "minFreeSpacePercent", "minFreeSpacePercent" },
    };
    json_t *pool = convert_component(c, from, inherited, name, "volume");
    give(take(from, "storageClassName"), pool, "storage", "className");
    give(take(from, "dataCenter"), pool, "settings", "dataCenter");
    give(take(from, "rack"), pool, "settings", "rack");
    for (size_t i = 0; i < ARRAY_LEN(flags); i++)
        give(as_text(take(from, flags[i][0])), pool, "flags", flags[i][1]);
    return pool;
}

static void convert_volumes(struct conversion *c, const json_t *shared)
{
    json_t *volume = convert_pool(c, json_at(c->from, "volume"), shared, "volume");
    json_t *pools = json_at(c->from, "volumeTopology");
    if (!json_object_size(pools))
        return;
    /* Beside pools, `volume` holds only their defaults. */
    json_t *defaults = keep(json_deep_copy(volume));
    json_object_del(defaults, "replicas");
    if (integer_at(volume, "replicas"))
        note(c, "spec.volume.replicas is 0 here, since spec.volumeTopology replaces those servers");
    json_put(c->to, json_make("{replicas: 0}"), "components", "volume");
    each_field(name, pool, pools) {
        /* A pool named after a role would be merged into that role. */
        bool is_taken =
            json_at(c->to, "components", name) || equal(name, "filer") || equal(name, "s3");
        convert_pool(c, pool, defaults, is_taken ? textf("%s-pool", name) : name);
    }
}

static bool is_volume_pool(const char *name, const json_t *component)
{
    return equal(name, "volume") || equal(string_at(component, "role"), "volume");
}

/* The operator accepts a volume size that its disks have no room for. */
static void convert_volume_size(struct conversion *c)
{
    json_t *master = json_at(c->from, "master");
    if (!json_is_integer(json_at(master, "volumeSizeLimitMB")))
        return;
    double megabytes = 0x1p40;
    each_field(name, pool, json_at(c->to, "components"))
        if (is_volume_pool(name, pool) &&
            (!json_at(pool, "replicas") || integer_at(pool, "replicas")))
            megabytes = MIN(megabytes, disk_of(c, pool, "volume") / 0x1p20);
    long size = (long)integer_at(master, "volumeSizeLimitMB");
    if (2 * (double)size < megabytes) {
        take(master, "volumeSizeLimitMB");
    } else {
        leave(c, master, "volumeSizeLimitMB",
              "a disk must hold more than two volumes; it is lowered to a quarter of the smallest");
        size = (long)(megabytes / 4);
    }
    json_put(c->to, json_make("%ldMi", size), "seaweedfs", "volumeSize");
}

/* {data centre: {rack: servers}} */
static json_t *topology_of(struct conversion *c)
{
    json_t *topology = keep(json_object());
    each_field(name, pool, json_at(c->to, "components")) {
        if (!is_volume_pool(name, pool))
            continue;
        const char *centre = text_at(pool, "settings", "dataCenter");
        const char *rack = text_at(pool, "settings", "rack");
        json_int_t servers = json_at(pool, "replicas") ? MIN(integer_at(pool, "replicas"), 3) : 3;
        if (servers > 0)
            json_put(topology, json_integer(integer_at(topology, centre, rack) + servers), centre,
                     rack);
    }
    return topology;
}

/* The operator accepts more copies than there are places for, and then no volume can be made. */
static void convert_replication(struct conversion *c)
{
    json_t *master = json_at(c->from, "master"), *topology = topology_of(c);
    json_int_t places[3] = { (json_int_t)json_object_size(topology) };
    each_field(centre, racks, topology) {
        places[1] = MAX(places[1], (json_int_t)json_object_size(racks));
        each_field(rack, servers, racks)
            places[2] = MAX(places[2], json_integer_value(servers));
    }
    const char *wanted = string_at(master, "defaultReplication");
    char possible[] = "000"; /* SeaweedFS's default */
    bool is_sound = wanted && strlen(wanted) == 3 && strspn(wanted, "012") == 3 && places[0];
    for (int i = 0; is_sound && i < 3; i++)
        possible[i] = (char)('0' + MIN(wanted[i] - '0', places[i] - 1));
    json_put(c->to, json_string(possible), "seaweedfs", "replication");
    if (is_sound && !equal(possible, wanted))
        leave(c, master, "defaultReplication",
              "the servers cannot hold that many copies; it is lowered");
    else
        give(take(master, "defaultReplication"), c->to, "seaweedfs", "replication");
}

static void convert_filer(struct conversion *c, const json_t *shared)
{
    json_t *from = json_at(c->from, "filer"), *gateway = json_at(c->from, "s3");
    json_t *filer = convert_component(c, from, shared, "filer", "filer");
    note(c, "the filers keep their names in an etcd that Drover adds, as the cluster <name>-names");
    take_if(json_at(from, "persistence"), "enabled", json_true());
    carry_claim(json_at(from, "persistence"), filer);

    bool in_filer =
        take_if(from, "s3", json_true()) || take_if(json_at(from, "s3"), "enabled", json_true());
    take_if(from, "s3", json_false());
    take_if(json_at(from, "s3"), "enabled", json_false());
    if (!in_filer && !gateway) {
        json_put(c->to, json_make("{replicas: 0}"), "components", "s3");
        return;
    }
    convert_component(c, gateway, shared, "s3", "s3");
    note(c,
         "S3 is served by the component s3, with HTTPS and the keys in the Secret <name>-client");
}

static void convert_seaweed(struct conversion *c)
{
    give(take(c->from, "version"), c->to, "version");
    carry_image(c, take(c->from, "image"));
    give(take(c->from, "imagePullSecrets"), c->to, "imagePullSecrets");
    expect(c, c->from, "volumeServerDiskCount", json_integer(1),
           "a volume server has one disk; add servers, or a larger disk");
    json_t *shared = keep(json_object());
    convert_pods(c, c->from, shared);
    convert_component(c, json_at(c->from, "master"), shared, "master", "master");
    convert_volumes(c, shared);
    convert_volume_size(c);
    convert_replication(c);
    convert_filer(c, shared);
    note(c, "gRPC has mutual TLS and writes are signed; clients need the Secret <name>-client");
}

const struct source seaweed_source = { "seaweed.seaweedfs.com", "Seaweed", "seaweedfs",
                                       convert_seaweed };
