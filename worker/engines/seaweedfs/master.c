/* The master role. Masters read their peers only at the start, so all stop to change in number. */
#include "worker/engines/seaweedfs/seaweedfs.h"

/* The watch may have shown a pod's end and not yet its successor, which has the old peers. */
static struct outcome stop_masters(struct pass *p)
{
    const struct component *c = resized_component(p);
    TRY(stop_component(p, c));
    each_member(m, c) {
        const struct answer *pod;
        TRY(pass_get(p, child_path(p, KIND_POD, m->name), &pod));
        if (pod->status != 404)
            return waiting(REASON_STOPPING, "pod %s may not have stopped", m->name);
    }
    return DONE;
}

static struct outcome start_masters(struct pass *p)
{
    return start_component(p, resized_component(p));
}

static struct outcome await_leader(struct pass *p)
{
    const struct component *c = resized_component(p);
    TRY(require_fresh_health(p));
    /* If the new masters never come there is no majority, and only going back can bring one. */
    bool is_taken_back = c->replicas < c->member_count && component_pod_count(c) == c->member_count;
    if (cluster_of(p)->health.availability != AVAILABLE && is_taken_back)
        return begin_resize(p, c);
    return require_available(p);
}

/* An empty master copies all that it needs from the leader. */
static struct outcome evict(struct pass *p, const struct member *m)
{
    const struct component *c = m->component;
    if (c->member_count == 1)
        return stalled(REASON_REFUSED, "%s is the only master; add two more first", m->name);
    TRY(require_available(p));
    int others = 0;
    each_member(other, c)
        others += other != m && other->health->healthy;
    if (2 * others <= c->member_count)
        return waiting(REASON_UNHEALTHY, "the masters would have no majority without %s", m->name);
    return DONE;
}

static const struct member_ops master_ops = {
    .joined = seaweed_await_member,
    .evict = evict,
    .resize =
        (const struct phase[]){
            { "stop", stop_masters },
            { "adopt-count", phase_adopt_count },
            { "start", start_masters },
            { "elect", await_leader },
            { 0 },
        },
};

static struct outcome build_pod(struct pass *p, const struct component *c,
                                const struct member *none, json_t **result)
{
    const struct cluster *cluster = c->cluster;
    const char *peers = join_hosts(cluster, c->role, "", textf(":%d", SEAWEED_MASTER_PORT));
    json_t *pod =
        seaweed_server_pod(c,
                           json_make("[-mdir=%s, -peers=%s, -resumeState=true, -telemetry=false,"
                                     " -volumeSizeLimitMB=%ld, -defaultReplication=%s]",
                                     c->role->data.path, peers, seaweed_volume_megabytes(cluster),
                                     cluster->settings->replication),
                           NULL);
    if (seaweed_signs_reads(cluster))
        seaweed_give_tls_client(pod);
    if (seaweed_is_closed(cluster))
        seaweed_guard_master(pod);
    return give(result, pod);
}

const struct role seaweed_master = {
    .name = "master",
    .summary = "Elects a leader, which knows where every volume is. An odd number.",
    .replicas = 3,
    .min_replicas = 1,
    .quorum = QUORUM_ONLY_ODD,
    .one_pool = true,
    .ports = SEAWEED_PORTS(SEAWEED_MASTER_PORT, true),
    .internal_service = true, /* it hands out pod addresses, which are of no use outside */
    .data = { "master-data", "/data", "1Gi" },
    .resources = { "100m", "192Mi", "1Gi" },
    .owned_flags = SEAWEED_OWNED_FLAGS("mdir", "peers", "resumeState", "raft*",
                                       "defaultReplication", "volumeSizeLimitMB"),
    .pod = build_pod,
    .config = seaweed_config,
    .ops = &master_ops,
};
