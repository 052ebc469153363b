/* The filer role and its pod. */
#include "worker/engines/seaweedfs/filer.h"

#define STORE_PATH "/etc/seaweedfs-store"

/* Faced with settings that it cannot read, a filer would quietly use its own disk. */
static void forbid_embedded_stores(json_t *pod)
{
    static const char *const embedded[] = { "LEVELDB", "LEVELDB2", "LEVELDB3", "ROCKSDB",
                                            "SQLITE" };
    for (size_t i = 0; i < ARRAY_LEN(embedded); i++)
        add_variables(pod, json_make("[{name: WEED_%s_ENABLED, value: 'false'}]", embedded[i]));
}

static void use_shared_store(json_t *pod, const char *secret)
{
    forbid_embedded_stores(pod);
    json_array_append_new(json_at(main_container_of(pod), "command"),
                          json_string("-config_dir=" STORE_PATH));
    json_t *items = json_make("[{key: filer.toml, path: filer.toml}]");
    mount_read_only(pod, secret_volume("store", secret, items), STORE_PATH);
}

/* The etcd may have been retained from a namesake whose content is gone, and so are its names. */
const char *seaweed_etcd_prefix(const struct cluster *cluster)
{
    return textf("%s.%ld:", token_digest(cluster), cluster->facts->store.etcd.copies);
}

/* By its Service: a filer does not start unless the first address on its list answers. */
void seaweed_mount_etcd(const struct cluster *cluster, json_t *pod)
{
    const char *secret = textf("%s-client", dependent_name(cluster));
    add_variables(
        pod,
        json_make("[{name: ETCD_URI, valueFrom: {secretKeyRef: {name: %s, key: uri}}}]", secret));
    mount_read_only(pod, secret_volume("etcd", secret, NULL), ETCD_TLS_PATH);
}

static void use_etcd(const struct cluster *cluster, json_t *pod)
{
    forbid_embedded_stores(pod);
    seaweed_mount_etcd(cluster, pod);
    add_variables(
        pod, json_make("[{name: WEED_ETCD_ENABLED, value: 'true'},"
                       " {name: WEED_ETCD_SERVERS, value: $(ETCD_URI)},"
                       " {name: WEED_ETCD_KEY_PREFIX, value: %s},"
                       " {name: WEED_ETCD_TLS_CA_FILE, value: " ETCD_TLS_PATH "/ca.crt},"
                       " {name: WEED_ETCD_TLS_CLIENT_CRT_FILE, value: " ETCD_TLS_PATH "/tls.crt},"
                       " {name: WEED_ETCD_TLS_CLIENT_KEY_FILE, value: " ETCD_TLS_PATH "/tls.key}]",
                       seaweed_etcd_prefix(cluster)));
}

static struct outcome build_pod(struct pass *p, const struct component *c,
                                const struct member *none, json_t **result)
{
    const struct cluster *cluster = c->cluster;
    const char *secret = cluster->settings->filer_store.secret_name;
    if (cluster->initialised && cluster->facts->shared_store != (secret != NULL))
        return stalled(REASON_INVALID_SPEC,
                       "spec.seaweedfs.filerStore: cannot be added or removed, since every name "
                       "would stay behind in the old store");
    json_t *pod = seaweed_server_pod(c,
                                     json_make("[-defaultStoreDir=%s, -master=%s]",
                                               c->role->data.path, seaweed_seed_masters(cluster)),
                                     seaweed_filer_keys(cluster));
    if (seaweed_store_kind(cluster) == STORE_SHARED)
        use_shared_store(pod, secret);
    else if (seaweed_store_kind(cluster) == STORE_ETCD)
        use_etcd(cluster, pod);
    if (seaweed_store_is_guarded(cluster))
        seaweed_guard_pod(c, pod);
    return give(result, pod);
}

static bool disks_are_spare(const struct cluster *cluster)
{
    return seaweed_store_kind(cluster) != STORE_EMBEDDED;
}

static struct outcome evict(struct pass *p, const struct member *m)
{
    if (disks_are_spare(cluster_of(p)))
        return DONE;
    return stalled(REASON_REFUSED, "the disk of %s has the names of all files", m->name);
}

static const struct member_ops filer_ops = { .evict = evict, .disks_are_spare = disks_are_spare };

const struct role seaweed_filer = {
    .name = "filer",
    .summary = "Serves the names of files and objects. With the embedded store, only one.",
    .replicas = 1,
    .min_replicas = 1,
    .one_pool = true,
    .ports = SEAWEED_PORTS(SEAWEED_FILER_PORT, true),
    .internal_service = true,
    .data = { "filer-data", "/data", "10Gi" },
    .resources = { "100m", "256Mi", "1Gi" },
    .owned_flags = SEAWEED_OWNED_FLAGS("defaultStoreDir", "master", "s3", "s3.*"),
    .pod = build_pod,
    .config = seaweed_guard_config,
    .config_is_live = true,
    .ops = &filer_ops,
};
