/* How Drover, its Jobs, the kubelet and clients reach the HTTP port of each role. */
#include "worker/engines/seaweedfs/seaweedfs.h"

#define LARGEST_LISTING (8 << 20) /* some 25,000 copies of volumes */

bool seaweed_http_is_tls(const struct cluster *cluster, const struct role *role)
{
    if (cluster->tls == TLS_DISABLED)
        return false;
    if (role == &seaweed_s3)
        return true;
    return seaweed_is_closed(cluster) && !(role == &seaweed_volume && seaweed_signs_reads(cluster));
}

const char *seaweed_url(const struct cluster *cluster, const struct role *role)
{
    return textf("%s://%s", seaweed_http_is_tls(cluster, role) ? "https" : "http",
                 client_address(cluster, role));
}

struct outcome seaweed_get(struct pass *p, const struct member *m, const char *path,
                           const struct answer **answer)
{
    const struct role *role = m->component->role;
    struct http_call call = { .port = role->ports->number,
                              .path = path,
                              .plain = !seaweed_http_is_tls(cluster_of(p), role),
                              .reply_limit = LARGEST_LISTING };
    if (seaweed_has_http_pair(cluster_of(p))) {
        call.certificate = identity_value(p, SEAWEED_HTTP_CERTIFICATE);
        call.key = identity_value(p, SEAWEED_HTTP_KEY);
    }
    TRY(pass_http(p, m, &call, answer));

    /* After a change of volumeTLS, a server speaks as before until it has restarted. */
    bool is_refused = (*answer)->failure || (*answer)->status == 400;
    if (!is_refused || role != &seaweed_volume || !seaweed_is_closed(cluster_of(p)) ||
        cluster_of(p)->tls == TLS_DISABLED || !member_is_outdated(p, m))
        return DONE;
    const struct answer *other;
    call.plain = !call.plain;
    TRY(pass_http(p, m, &call, &other));
    if (!other->failure && other->status != 400)
        *answer = other;
    return DONE;
}

/*
 * The kubelet has no certificate, so behind mutual TLS the pod asks itself. That starts a process,
 * and is therefore done less often; a master holds the request until there is a leader.
 */
json_t *seaweed_readiness_probe(const struct component *c)
{
    static const char script[] =
        "command -v curl >/dev/null || exit 0; exec curl -fksS -m 9 -o /dev/null --noproxy '*'"
        " --cert \"$1/tls.crt\" --key \"$1/tls.key\" \"$2\"";
    const char *path = c->role == &seaweed_master ? "/cluster/status" : "/healthz";
    int port = c->role->ports->number;
    bool is_tls = seaweed_http_is_tls(c->cluster, c->role);
    if (!is_tls || c->role == &seaweed_s3)
        return http_probe(path, port, is_tls, 2, 3);
    return json_make("{exec: {command: [sh, -c, %s, sh, %s, 'https://127.0.0.1:%d%s']},"
                     " periodSeconds: 10, timeoutSeconds: 10, failureThreshold: 2}",
                     script, seaweed_http_pair_path(c->cluster), port, path);
}
