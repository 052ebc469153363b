/*
 * A CA that the user provides may also sign for strangers, so etcd is told whom to accept, by host
 * name. For peers that is the first member's, which their certificate cannot do without. For
 * clients it is the fact `client_host`: a name in the certificate of N-client.
 */
#include "worker/engines/etcd/etcd.h"

#define CONDITION "ClientsRestricted"

struct outcome etcd_provided_names(struct pass *p, const struct certificate *certificate,
                                   struct certificate_names *names)
{
    const char *text;
    TRY(pass_secret_key(p, certificate_secret(cluster_of(p), certificate), "tls.crt", &text));
    *names = pki_names(text);
    keep_text(names->common_name);
    keep_text(names->dns_name);
    return DONE;
}

static bool admits_anyone(const struct cluster *cluster)
{
    return is_listed(cluster->settings->client_names, "*");
}

static bool takes_several_names(struct version version)
{
    return version_at_least(version, 3, 5, 15);
}

bool etcd_check_client_names(const struct cluster *cluster, struct error *error)
{
    const char *const *names = cluster->settings->client_names;
    if (!texts_count(names) || admits_anyone(cluster))
        return true;
    for (size_t i = 0; names[i]; i++)
        if (is_empty(names[i]) ||
            names[i][strspn(names[i], "abcdefghijklmnopqrstuvwxyz0123456789.-_:")])
            return error_set(error, "spec.etcd.clientNames[%zu]: must be a host name in lower case",
                             i);
    return takes_several_names(cluster->wanted.version) ||
           error_set(error, "spec.etcd.clientNames: etcd takes several names only from 3.5.15 on; "
                            "give those certificates the name of spec.tls.client's instead");
}

json_t *etcd_name_flags(const struct component *c)
{
    const struct cluster *cluster = c->cluster;
    const char *host = cluster->facts->client_host;
    json_t *flags = json_array();
    if (cluster->tls != TLS_PROVIDED || cluster->revision < ETCD_SAFE_REVISION)
        return flags;
    if (!flag_value(c, "peer-cert-allowed-cn")) /* etcd refuses to check both */
        json_array_append_new(
            flags, json_make("--peer-cert-allowed-hostname=%s-0.%s", c->full_name, peer_domain(c)));
    if (!host || admits_anyone(cluster))
        return flags;
    if (takes_several_names(cluster->release.version))
        each_text(name, cluster->settings->client_names)
            host = textf("%s,%s", host, name);
    json_array_append_new(flags, json_make("--client-cert-allowed-hostname=%s", host));
    /* The gateway dials its own process without verifying a chain, which that flag then fails. */
    json_array_append_new(flags, json_string("--enable-grpc-gateway=false"));
    return flags;
}

/* Drover could not even restart members that refuse its certificate. */
static bool members_demand_name(const struct cluster *cluster)
{
    return cluster->facts->client_host && cluster->revision >= ETCD_SAFE_REVISION &&
           reachable_member(cluster, NULL);
}

static struct outcome require_still_admitted(struct pass *p, const char *host)
{
    struct credentials client;
    struct error error;
    if (!members_demand_name(cluster_of(p)))
        return DONE;
    TRY(read_credentials(p, &etcd_client_certificate, &client));
    struct certificate_request request = { .names = (const char *const[]){ host, NULL },
                                           .client = true,
                                           .now_unix = pass_now(p).unix_time };
    if (pki_check(&(struct key_pair){ (char *)client.certificate, (char *)client.key }, client.ca,
                  &request, &error))
        return DONE;
    return stalled(REASON_BAD_CERTIFICATE,
                   "spec.tls.client: the members admit only %s; keep that name, after the new "
                   "one, until they have restarted",
                   host);
}

/* Only a cluster that has always run without a name may go on so: its clients depend on it. */
static struct outcome note_client_host(struct pass *p)
{
    const struct cluster *cluster = cluster_of(p);
    const char *known = cluster->facts->client_host;
    struct certificate_names names;
    TRY(etcd_provided_names(p, &etcd_client_certificate, &names));
    const char *host = is_preview(p) ? "<name of spec.tls.client>" : names.dns_name;
    if (equal(host, known) && host)
        return DONE;
    TRY(require_still_admitted(p, known));
    if (!host && (!cluster->initialised || (known && cluster->revision >= ETCD_SAFE_REVISION)))
        return stalled(
            REASON_BAD_CERTIFICATE,
            "spec.tls.client: needs a DNS name other than localhost, by which etcd tells "
            "it from others of that CA; or set spec.etcd.clientNames to ['*']");
    cluster->facts->client_host = host;
    return DONE;
}

struct outcome etcd_admit_clients(struct pass *p, const struct component *c)
{
    const struct cluster *cluster = cluster_of(p);
    bool restricts = cluster->tls == TLS_PROVIDED && !admits_anyone(cluster);
    if (cluster->tls == TLS_GENERATED && members_demand_name(cluster) && !cluster->spec.hibernate)
        return stalled(
            REASON_BAD_CERTIFICATE,
            "spec.tls.mode: the members admit only %s; set spec.hibernate for this change",
            cluster->facts->client_host);
    if (restricts)
        TRY(note_client_host(p));
    else
        cluster->facts->client_host = NULL;
    if (restricts && !cluster->facts->client_host)
        pass_condition(p, CONDITION, false, "AnyCertificate",
                       "etcd accepts any certificate of the CA; give that of spec.tls.client a DNS "
                       "name");
    else if (restricts && cluster->revision < ETCD_SAFE_REVISION)
        pass_condition(p, CONDITION, false, "AnyCertificate",
                       "etcd accepts any certificate of the CA until the safety revision");
    else
        pass_drop_condition(p, CONDITION);
    return record_save(p);
}
