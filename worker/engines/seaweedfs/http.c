/* How Drover and clients reach the HTTP port of each role. */
#include "worker/engines/seaweedfs/seaweedfs.h"

bool seaweed_http_is_tls(const struct cluster *cluster, const struct role *role)
{
    return cluster->tls != TLS_DISABLED && role == &seaweed_s3;
}

const char *seaweed_url(const struct cluster *cluster, const struct role *role)
{
    return textf(cluster, "%s://%s:%d", seaweed_http_is_tls(cluster, role) ? "https" : "http",
                 client_service_host(component_of(cluster, role)), role->ports->number);
}

enum verdict seaweed_http(struct pass *p, const struct member *m, struct http_call call,
                          const struct answer **answer)
{
    const struct role *role = m->component->role;
    call.port = role->ports->number;
    call.plain = !seaweed_http_is_tls(p->cluster, role);
    return pass_http(p, m, &call, answer);
}
