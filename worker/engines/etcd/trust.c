/*
 * A CA that the user provides may also sign for strangers, so etcd is told which peers to accept.
 * Its clients cannot be restricted: --client-cert-allowed-hostname also applies to the connection
 * that the JSON gateway makes to its own process, which has no verified chain and so always fails.
 */
#include "worker/engines/etcd/etcd.h"
#include "worker/steps/certificates.h"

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

json_t *etcd_peer_name_flag(const struct component *c)
{
    if (c->cluster->tls != TLS_PROVIDED || c->cluster->revision < ETCD_SAFE_REVISION ||
        has_flag(c, "peer-cert-allowed-cn"))
        return NULL;
    return json_make("--peer-cert-allowed-hostname=%s", first_host(c));
}

enum verdict etcd_report_trust(struct pass *p, const struct component *c)
{
    if (p->cluster->tls == TLS_PROVIDED)
        pass_condition(
            p, CONDITION, false, "AnyCertificate",
            "etcd accepts any client that the CA in ca.crt of spec.tls.server has signed "
            "for, so that CA should sign for this cluster alone");
    else if (status_condition(p->status, CONDITION))
        pass_condition(p, CONDITION, true, "OwnCertificates", "the cluster has a CA of its own");
    return STEP_DONE;
}
