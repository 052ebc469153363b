/* The master role and its pod. */
#include "worker/engines/seaweedfs/master_admission.h"
#include "worker/engines/seaweedfs/seaweedfs.h"

static struct outcome build_pod(struct pass *p, const struct component *c,
                                const struct member *none, json_t **result)
{
    const struct cluster *cluster = c->cluster;
    const char *peers = join_hosts(cluster, c->role, "", textf(":%d", SEAWEED_MASTER_PORT));
    /* A follower passes requests on with the one client that other roles use for volume servers. */
    json_t *variables = seaweed_signs_reads(cluster)
                            ? json_make("[{name: WEED_HTTPS_CLIENT_ENABLED, value: 'true'}]")
                            : NULL;
    json_t *pod =
        seaweed_server_pod(c,
                           json_make("[-mdir=%s, -peers=%s, -resumeState=true, -telemetry=false,"
                                     " -volumeSizeLimitMB=%ld, -defaultReplication=%s]",
                                     c->role->data.path, peers, seaweed_volume_megabytes(cluster),
                                     cluster->settings->replication),
                           variables);
    if (cluster->revision >= 2)
        seaweed_guard_master(pod);
    return give(result, pod);
}

const struct role seaweed_master = {
    .name = "master",
    .summary = "Elects a leader, which knows where every volume is. An odd number.",
    .replicas = 3,
    .min_replicas = 1,
    .one_pool = true,
    .ports = SEAWEED_PORTS(SEAWEED_MASTER_PORT, true),
    .internal_service = true, /* it hands out pod addresses, which are of no use outside */
    .data = { "master-data", "/data", "1Gi" },
    .resources = { "100m", "192Mi", "1Gi" },
    .owned_flags = SEAWEED_OWNED_FLAGS("mdir", "peers", "resumeState", "raft*",
                                       "defaultReplication", "volumeSizeLimitMB"),
    .pod = build_pod,
    .config = seaweed_config,
    .ops = &seaweed_master_ops,
};
