/* An etcd member's command line, probes and bootstrap settings. */
#include "worker/engines/etcd/etcd.h"

#define SERVER_TLS "/etc/etcd/server"
#define PEER_TLS "/etc/etcd/peer"
#define PROGRAM "/usr/local/bin/etcd"
#define HOMES "/only-in-namespace"

const char *etcd_peer_url(const struct member *m)
{
    const struct cluster *cluster = m->component->cluster;
    return textf("%s://%s:%d", url_scheme(cluster), member_host(m), ETCD_PEER_PORT);
}

static void add_tls_flags(const struct cluster *cluster, json_t *args)
{
    /* Checking a peer's address against a wildcard name would depend on reverse DNS. */
    const char *prefix = version_at_least(cluster->release.version, 3, 6, 0) ? "" : "experimental-";
    json_auto_t *flags =
        json_make("[--cert-file=" SERVER_TLS "/tls.crt, --key-file=" SERVER_TLS "/tls.key,"
                  " --trusted-ca-file=" SERVER_TLS "/ca.crt, --client-cert-auth=true,"
                  " --peer-cert-file=" PEER_TLS "/tls.crt, --peer-key-file=" PEER_TLS "/tls.key,"
                  " --peer-trusted-ca-file=" PEER_TLS "/ca.crt, --peer-client-cert-auth=true,"
                  " --%speer-skip-client-san-verification=true]",
                  prefix);
    json_array_extend(args, flags);
}

static json_t *arguments(const struct component *c)
{
    const struct cluster *cluster = c->cluster;
    const char *scheme = url_scheme(cluster), *domain = peer_domain(c);
    millis retention = 30 * MINUTES;
    parse_duration(cluster->settings->compaction_retention, &retention);
    /* The data is in a folder of the mount, since a restore needs one that does not exist. */
    json_t *args = json_make(
        "[--name=$(POD_NAME), --data-dir=%s/%s,"
        " --listen-client-urls=%s://0.0.0.0:%d, --advertise-client-urls=%s://$(POD_NAME).%s:%d,"
        " --listen-peer-urls=%s://0.0.0.0:%d, --initial-advertise-peer-urls=%s://$(POD_NAME).%s:%d,"
        " --listen-metrics-urls=http://0.0.0.0:%d, --auto-compaction-mode=periodic,"
        " --auto-compaction-retention=%lds]",
        c->role->data.path, etcd_data_folder(cluster), scheme, ETCD_CLIENT_PORT, scheme, domain,
        ETCD_CLIENT_PORT, scheme, ETCD_PEER_PORT, scheme, domain, ETCD_PEER_PORT, ETCD_METRICS_PORT,
        retention / SECONDS);
    json_array_extend(args, keep(etcd_memory_flags(c)));
    json_array_append_new(args, json_string("--pre-vote=true"));
    if (cluster->tls != TLS_DISABLED)
        add_tls_flags(cluster, args);
    json_array_extend(args, keep(etcd_name_flags(c)));
    return args;
}

static bool has_split_probes(struct version version)
{
    return version_at_least(version, 3, 5, 11) || (version.minor == 4 && version.patch >= 29);
}

/*
 * Plain /health fails without quorum, so using it for liveness would kill the survivors. Nor may it
 * read a key, which waits for as long as the member defragments.
 */
static json_t *liveness(const struct cluster *cluster, int period_seconds, int failures)
{
    const char *path =
        cluster->revision < ETCD_SAFE_REVISION ? "/livez" : "/livez?exclude=serializable_read";
    return has_split_probes(cluster->release.version)
               ? http_probe(path, ETCD_METRICS_PORT, false, period_seconds, failures)
               : tcp_probe(ETCD_PEER_PORT, period_seconds, failures);
}

/*
 * A backup tool may copy the pod too, and start it before Drover has seen it. The image has no
 * shell to check with, so the path to the program leads through a folder that is named after the
 * pod's namespace, and only that of its home is there.
 */
static void keep_at_home(const struct cluster *cluster, json_t *pod)
{
    json_put(main_container_of(pod), json_make("[%s]", HOMES "/$(POD_NAMESPACE)/../.." PROGRAM),
             "command");
    add_variables(pod, json_make("[%p]", field_variable("POD_NAMESPACE", "metadata.namespace")));
    /*
     * Not an emptyDir, which would make a node's drain ask for consent. Nor may the source be {}: a
     * server-side apply drops that, and the default is an emptyDir.
     */
    mount_read_only(pod, json_make("{name: home, downwardAPI: {defaultMode: %d}}", 0644),
                    textf(HOMES "/%s", home_of(cluster)));
}

struct outcome etcd_pod(struct pass *p, const struct component *c, const struct member *none,
                        json_t **pod)
{
    const struct cluster *cluster = c->cluster;
    struct version version = cluster->release.version;
    const char *ready_path = has_split_probes(version) ? "/readyz" : "/health?exclude=NOSPACE";
    *pod = json_make(
        "{spec: {containers: [{command: [" PROGRAM "], args: %p, env: [%p, %p],"
        "                      envFrom: [{configMapRef: {name: %s}}],"
        "                      startupProbe: %p, livenessProbe: %p, readinessProbe: %p,"
        "                      volumeMounts: []}],"
        "        volumes: []}}",
        arguments(c), field_variable("POD_NAME", "metadata.name"), etcd_memory_variable(c),
        c->full_name,
        liveness(cluster, 2, 900), /* half an hour for a joiner to fetch a large database */
        liveness(cluster, 10, 6), http_probe(ready_path, ETCD_METRICS_PORT, false, 2, 3));
    mount_read_only(*pod, certificate_volume(cluster, &etcd_server_certificate), SERVER_TLS);
    mount_read_only(*pod, certificate_volume(cluster, &etcd_peer_certificate), PEER_TLS);
    if (cluster->revision >= ETCD_SAFE_REVISION || is_copy(cluster))
        keep_at_home(cluster, *pod);
    return DONE;
}
