/*
 * A CA that the user provides may also sign for strangers, so etcd is told whom to accept, by host
 * name. For clients that is the fact `clientHost`: a name in the certificate of N-client.
 */
#include "worker/engines/etcd/etcd.h"
#include "worker/pipeline/record.h"
#include "worker/steps/certificates.h"
#include "worker/steps/steps.h"

#define CONDITION "ClientsRestricted"

enum verdict etcd_provided_names(struct pass *p, const struct certificate *certificate,
                                 struct certificate_names *names)
{
    const char *text;
    TRY(pass_secret_key(p, certificate_secret(p->cluster, certificate), "tls.crt", &text));
    *names = pki_names(text);
    keep_text(p->cluster, names->common_name);
    keep_text(p->cluster, names->dns_name);
    return STEP_DONE;
}

/* The certificates of servers and peers cannot work without it. */
static const char *first_host(const struct component *c)
{
    return textf(c->cluster, "%s-0.%s", c->full_name, peer_domain(c));
}

/* etcd refuses to check both common names and hosts. */
static bool has_flag(const struct component *c, const char *name)
{
    each_field(key, value, json_at(c->spec, "flags"))
        if (equal(key + strspn(key, "-"), name))
            return true;
    return false;
}

static const json_t *further_names(const struct cluster *cluster)
{
    return json_at(cluster->settings, "clientNames");
}

static bool admits_anyone(const struct cluster *cluster)
{
    return json_has_string(further_names(cluster), "*");
}

static bool takes_several_names(struct version version)
{
    return version_at_least(version, 3, 5, 15);
}

bool etcd_check_client_names(const struct cluster *cluster, struct error *error)
{
    const json_t *names = further_names(cluster);
    if (!json_array_size(names) || admits_anyone(cluster))
        return true;
    each_element(name, names) {
        const char *text = json_string_value(name);
        if (is_empty(text) || text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789.-_:")])
            return error_set(error, "spec.etcd.clientNames[%zu]: must be a host name in lower case",
                             name_index);
    }
    return takes_several_names(cluster->wanted.version) ||
           error_set(error, "spec.etcd.clientNames: etcd takes several names only from 3.5.15 on; "
                            "give those certificates the name of spec.tls.client's instead");
}

json_t *etcd_name_flags(const struct component *c)
{
    const struct cluster *cluster = c->cluster;
    const char *host = json_string_value(record_fact(cluster, "clientHost"));
    json_t *flags = json_array();
    if (cluster->tls != TLS_PROVIDED || cluster->revision < ETCD_SAFE_REVISION)
        return flags;
    if (!has_flag(c, "peer-cert-allowed-cn"))
        json_array_append_new(flags, json_make("--peer-cert-allowed-hostname=%s", first_host(c)));
    if (!host || admits_anyone(cluster))
        return flags;
    if (takes_several_names(cluster->release.version))
        each_element(name, further_names(cluster))
            host = textf(cluster, "%s,%s", host, json_string_value(name));
    json_array_append_new(flags, json_make("--client-cert-allowed-hostname=%s", host));
    /* The gateway dials its own process without verifying a chain, which that flag then fails. */
    json_array_append_new(flags, json_string("--enable-grpc-gateway=false"));
    return flags;
}

/* Drover calls with that certificate, and could not even restart members that refuse it. */
static enum verdict require_still_admitted(struct pass *p, const char *host)
{
    struct credentials client;
    struct error error;
    if (!host || p->cluster->revision < ETCD_SAFE_REVISION || !reachable_member(p->cluster, NULL))
        return STEP_DONE;
    TRY(read_credentials(p, &etcd_client_certificate, &client));
    struct certificate_request request = { .names = (const char *const[]){ host, NULL },
                                           .client = true,
                                           .now_unix = p->now.unix_time };
    if (pki_check(&(struct key_pair){ (char *)client.certificate, (char *)client.key }, client.ca,
                  &request, &error))
        return STEP_DONE;
    return pass_fail(p, "BadCertificate",
                     "spec.tls.client: the members admit only %s; keep that name, after the new "
                     "one, until they have restarted",
                     host);
}

/* Only a cluster that has always run without a name may go on so: its clients depend on it. */
static enum verdict note_client_host(struct pass *p)
{
    const struct cluster *cluster = p->cluster;
    const char *known = json_string_value(record_fact(cluster, "clientHost"));
    struct certificate_names names;
    TRY(etcd_provided_names(p, &etcd_client_certificate, &names));
    const char *host = p->preview ? "<name of spec.tls.client>" : names.dns_name;
    if (equal(host, known) && host)
        return STEP_DONE;
    TRY(require_still_admitted(p, known));
    if (host)
        return record_set_fact(p, "clientHost", json_string(host));
    if (cluster->initialised && (!known || cluster->revision < ETCD_SAFE_REVISION))
        return record_set_fact(p, "clientHost", NULL);
    return pass_fail(p, "BadCertificate",
                     "spec.tls.client: needs a DNS name other than localhost, by which etcd tells "
                     "it from others of that CA; or set spec.etcd.clientNames to ['*']");
}

enum verdict etcd_admit_clients(struct pass *p, const struct component *c)
{
    const struct cluster *cluster = p->cluster;
    if (cluster->tls != TLS_PROVIDED || admits_anyone(cluster)) {
        pass_drop_condition(p, CONDITION);
        return record_set_fact(p, "clientHost", NULL);
    }
    TRY(note_client_host(p));
    if (!record_fact(cluster, "clientHost"))
        pass_condition(p, CONDITION, false, "AnyCertificate",
                       "etcd accepts any certificate of the CA; give that of spec.tls.client a DNS "
                       "name");
    else if (cluster->revision < ETCD_SAFE_REVISION)
        pass_condition(p, CONDITION, false, "AnyCertificate",
                       "etcd accepts any certificate of the CA until the safety revision");
    else
        pass_drop_condition(p, CONDITION);
    return STEP_DONE;
}
