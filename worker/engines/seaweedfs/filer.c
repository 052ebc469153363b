/* The filer role and its pod. */
#include "worker/engines/seaweedfs/seaweedfs.h"

#define STORE_PATH "/etc/seaweedfs-store"

/* Faced with a filer.toml that it cannot read, a filer would quietly use its own disk. */
static void use_shared_store(json_t *pod, const char *secret)
{
    static const char *const embedded[] = { "LEVELDB", "LEVELDB2", "LEVELDB3", "ROCKSDB",
                                            "SQLITE" };
    json_t *container = json_array_get(json_at(pod, "spec", "containers"), 0);
    for (size_t i = 0; i < ARRAY_LEN(embedded); i++)
        json_array_append_new(json_at(container, "env"),
                              json_make("{name: WEED_%s_ENABLED, value: 'false'}", embedded[i]));
    json_array_append_new(json_at(container, "command"), json_string("-config_dir=" STORE_PATH));
    json_array_append_new(json_at(container, "volumeMounts"),
                          json_make("{name: store, mountPath: " STORE_PATH ", readOnly: true}"));
    json_array_append_new(json_at(pod, "spec", "volumes"),
                          json_make("{name: store, secret: {secretName: %s, defaultMode: %d,"
                                    " items: [{key: filer.toml, path: filer.toml}]}}",
                                    secret, 0440));
}

static json_t *build_pod(struct pass *p, const struct component *c, const struct member *none)
{
    const struct cluster *cluster = c->cluster;
    if (seaweed_require_same_store(p) != STEP_DONE)
        return NULL;
    json_t *pod = seaweed_server_pod(c,
                                     json_make("[-defaultStoreDir=%s, -master=%s]",
                                               c->role->data.path, seaweed_seed_masters(cluster)),
                                     seaweed_filer_keys(cluster));
    if (seaweed_shared_store(cluster))
        use_shared_store(pod, seaweed_shared_store(cluster));
    return pod;
}

/* Several exist only on a shared store, where their disks hold nothing: so they need no hooks. */
static const struct member_ops filer_ops = { 0 };

const struct role seaweed_filer = {
    .name = "filer",
    .summary = "Keeps the names of files and objects. More than one needs a shared store.",
    .replicas = 1,
    .min_replicas = 1,
    .one_pool = true,
    .ports = SEAWEED_PORTS(SEAWEED_FILER_PORT, true),
    .internal_service = true,
    .data = { "filer-data", "/data", "10Gi" },
    .resources = { "100m", "256Mi", "1Gi" },
    .owned_flags = SEAWEED_OWNED_FLAGS("defaultStoreDir", "master", "s3", "s3.*"),
    .pod = build_pod,
    .ops = &filer_ops,
};
