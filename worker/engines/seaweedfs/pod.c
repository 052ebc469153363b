/* What the pods of all roles share, the gateway's pod, and that of the admin shell. */
#include "worker/engines/seaweedfs/seaweedfs.h"

#define CONFIG_PATH "/etc/seaweedfs" /* hides the image's own filer.toml */
#define MASTERS_SECURITY "master-security.toml"

/* ConfigMap N-master serves every role. */
struct outcome seaweed_config(struct pass *p, const struct component *c, json_t **data)
{
    const char *security_toml;
    TRY(seaweed_security_toml(p, &security_toml));
    long growth = c->cluster->settings->volume_growth;
    const char *master_toml = textf(
        "[master.volume_growth]\ncopy_1 = %ld\ncopy_2 = %ld\ncopy_3 = %ld\ncopy_other = %ld\n",
        growth, growth, growth, growth);
    /* That adds to [https.client], the last section. weed reads no variable for this setting. */
    const char *of_masters =
        seaweed_signs_reads(c->cluster) ? textf("%senabled = true\n", security_toml) : NULL;
    if (seaweed_http_is_tls(c->cluster, &seaweed_volume))
        of_masters = security_toml; /* a master from before volumeTLS was set may still mount it */
    return give(data, json_make("{master.toml: %s, security.toml: %s, " MASTERS_SECURITY ": %s}",
                                master_toml, security_toml, of_masters));
}

/* A follower passes requests on with the one client that other roles use for volume servers. */
void seaweed_give_tls_client(json_t *master)
{
    json_put(json_find(json_at(master, "spec", "volumes"), "name", "config"),
             json_make("[{key: master.toml, path: master.toml},"
                       " {key: " MASTERS_SECURITY ", path: security.toml}]"),
             "configMap", "items");
}

/*
 * The same few whatever their number, so that changing it restarts no other role: any majority has
 * one of them, and that leads on to the leader. The Service would not do, since a server that has
 * once reached the leader through it takes it for the leader's address.
 */
const char *seaweed_seed_masters(const struct cluster *cluster)
{
    return seed_addresses(component_of(cluster, &seaweed_master), SEAWEED_MOST_MASTERS / 2 + 1,
                          SEAWEED_MASTER_PORT);
}

void seaweed_wrap_command(json_t *pod, const char *script)
{
    json_t *command = json_make("[sh, -c, %s, sh]", script);
    json_array_extend(command, json_at(main_container_of(pod), "command"));
    json_put(main_container_of(pod), command, "command");
}

/* Steals the container. */
static json_t *pod_around(const struct cluster *cluster, json_t *container)
{
    json_put(container,
             json_make("[{name: config, mountPath: " CONFIG_PATH ", readOnly: true},"
                       " {name: tmp, mountPath: /tmp}]"),
             "volumeMounts");
    json_t *pod = json_make("{spec: {containers: [%p],"
                            "        volumes: [{name: config, configMap: {name: %s}},"
                            "                  {name: tmp, emptyDir: {}}]}}",
                            container, component_of(cluster, &seaweed_master)->full_name);
    mount_read_only(pod, certificate_volume(cluster, &seaweed_certificate), SEAWEED_TLS_PATH);
    if (seaweed_has_http_pair(cluster))
        mount_read_only(pod, seaweed_http_pair_volume(cluster), SEAWEED_HTTP_PATH);
    /* Whoever has the filer's key may read everything, so clients need no further one. */
    if (seaweed_signs_reads(cluster))
        add_variables(pod, json_make("[%p]", identity_variable(cluster, "WEED_JWT_SIGNING_READ_KEY",
                                                               SEAWEED_FILER_JWT)));
    return pod;
}

/*
 * Turns off what a role would serve beside its own API. Resumable uploads ask for no token; Lance
 * has no TLS; and from 4.13 at the latest, IAM without a file of its own lets anyone use S3 Tables.
 */
static json_t *closing_flags(const struct component *c)
{
    if (seaweed_is_closed(c->cluster) && c->role == &seaweed_filer)
        return json_make("[-tusBasePath=]");
    if (seaweed_is_closed(c->cluster) && c->role == &seaweed_s3)
        return json_make("[-iam=false, %s]",
                         c->cluster->release.version.minor >= 43 ? "-port.lance=0" : NULL);
    return NULL;
}

/* Liveness asks nothing that depends on another pod. */
json_t *seaweed_server_pod(const struct component *c, json_t *flags, json_t *variables)
{
    const struct cluster *cluster = c->cluster;
    int port = c->role->ports->number;
    json_t *args = json_make("[-v=0, %s, -ip.bind=0.0.0.0, -metricsPort=%d]", c->role->name,
                             SEAWEED_METRICS_PORT);
    json_array_extend(args, keep(closing_flags(c)));
    json_t *env =
        json_make("[%p]", identity_variable(cluster, "WEED_JWT_SIGNING_KEY", SEAWEED_VOLUME_JWT));
    if (c->role != &seaweed_s3) {
        json_array_append_new(args, json_make("-ip=$(POD_NAME).%s", peer_domain(c)));
        json_array_append_new(env, field_variable("POD_NAME", "metadata.name"));
    }
    json_array_extend(args, keep(flags));
    json_array_extend(env, keep(variables));

    /* All but the masters listen only once they have reached the role before them. */
    return pod_around(cluster,
                      json_make("{command: [weed, -logtostderr=true], args: %p, env: %p,"
                                " startupProbe: %p, livenessProbe: %p, readinessProbe: %p}",
                                args, env, tcp_probe(port, 1, 1800), tcp_probe(port, 10, 6),
                                seaweed_readiness_probe(c)));
}

json_t *seaweed_filer_keys(const struct cluster *cluster)
{
    return json_make(
        "[%p, %p]", identity_variable(cluster, "WEED_JWT_FILER_SIGNING_KEY", SEAWEED_FILER_JWT),
        identity_variable(cluster, "WEED_JWT_FILER_SIGNING_READ_KEY", SEAWEED_FILER_JWT));
}

struct outcome seaweed_s3_pod(struct pass *p, const struct component *c, const struct member *none,
                              json_t **pod)
{
    const struct cluster *cluster = c->cluster;
    bool tls = cluster->tls != TLS_DISABLED;
    json_t *env = seaweed_filer_keys(cluster);
    json_array_append_new(env, identity_variable(cluster, "AWS_ACCESS_KEY_ID", SEAWEED_ACCESS_KEY));
    json_array_append_new(env,
                          identity_variable(cluster, "AWS_SECRET_ACCESS_KEY", SEAWEED_SECRET_KEY));
    json_t *flags =
        json_make("[-filer=%s, -port.iceberg=0, %s, %s]", client_address(cluster, &seaweed_filer),
                  tls ? "-cert.file=" SEAWEED_TLS_PATH "/tls.crt" : NULL,
                  tls ? "-key.file=" SEAWEED_TLS_PATH "/tls.key" : NULL);
    return give(pod, seaweed_server_pod(c, flags, env));
}

json_t *seaweed_shell_pod(const struct cluster *cluster, const char *commands)
{
    static const char script[] =
        "printf 'lock\\n%s\\nunlock\\n' \"$1\" | weed -logtostderr=true shell -master=\"$2\"";
    return pod_around(cluster,
                      json_make("{command: [sh, -c, %s, sh], args: [%s, %s]}", script,
                                escape_variables(commands), seaweed_seed_masters(cluster)));
}
