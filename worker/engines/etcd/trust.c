/*
 * A CA that the user provides may also sign for strangers, so etcd is told which names to accept.
 * It can check only DNS names on its client port, and more than one only from 3.5.15 on.
 */
#include "worker/engines/etcd/etcd.h"
#include "worker/steps/certificates.h"
#include "worker/steps/flags.h"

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

struct admission {
    const char *names;    /* with commas; NULL: anyone that the CA has signed for */
    const char *why_open; /* if so */
};

static enum verdict admit_clients(struct pass *p, const struct component *c, struct admission *out)
{
    const struct cluster *cluster = p->cluster;
    const json_t *others = json_at(cluster->settings, "allowedClients");
    struct certificate_names client, server;
    TRY(etcd_provided_names(p, &etcd_client_certificate, &client));
    TRY(etcd_provided_names(p, &etcd_server_certificate, &server));
    *out = (struct admission){ 0 };

    if (json_has_string(others, "*")) {
        out->why_open = "spec.etcd.allowedClients has *";
    } else if (is_empty(client.dns_name) || equal(client.dns_name, "localhost") ||
               contains(client.dns_name, ",")) {
        out->why_open = "the certificate of spec.tls.client needs a first DNS name of its own";
    } else if (version_at_least(cluster->release.version, 3, 5, 15)) {
        /* Drover and the gateway call with the server's certificate. */
        out->names = textf(cluster, "%s,%s", first_host(c), client.dns_name);
        each_element(name, others)
            out->names = textf(cluster, "%s,%s", out->names, json_string_value(name));
    } else if (equal(client.dns_name, server.dns_name) && !json_array_size(others)) {
        out->names = client.dns_name;
    } else {
        out->why_open = "before 3.5.15 etcd checks a single name, so the client's first DNS name "
                        "must be the server's, and spec.etcd.allowedClients empty";
    }
    return STEP_DONE;
}

/* etcd refuses to check both common names and hosts. */
static bool has_flag(const struct component *c, const char *name)
{
    each_field(key, value, json_at(c->spec, "flags"))
        if (equal(key + strspn(key, "-"), name))
            return true;
    return false;
}

enum verdict etcd_add_name_flags(struct pass *p, const struct component *c, json_t *args)
{
    const struct cluster *cluster = p->cluster;
    if (cluster->tls != TLS_PROVIDED || cluster->revision < ETCD_SAFE_REVISION)
        return STEP_DONE;
    struct admission clients;
    TRY(admit_clients(p, c, &clients));
    if (clients.names)
        json_array_append_new(args, json_make("--client-cert-allowed-hostname=%s",
                                              escape_variables(cluster, clients.names)));
    if (!has_flag(c, "peer-cert-allowed-cn"))
        json_array_append_new(args, json_make("--peer-cert-allowed-hostname=%s", first_host(c)));
    return STEP_DONE;
}

enum verdict etcd_report_trust(struct pass *p, const struct component *c)
{
    bool is_provided = p->cluster->tls == TLS_PROVIDED;
    if (p->preview || (!is_provided && !status_condition(p->status, CONDITION)))
        return STEP_DONE;
    struct admission clients = { 0 };
    if (is_provided && !has_flag(c, "client-cert-allowed-hostname")) {
        TRY(admit_clients(p, c, &clients));
        if (!clients.why_open && p->cluster->revision < ETCD_SAFE_REVISION)
            clients.why_open = "the safety revision is yet to come";
    }
    if (clients.why_open)
        pass_condition(p, CONDITION, false, "AnyCertificate",
                       textf(p->cluster, "etcd accepts any client that the CA has signed for: %s",
                             clients.why_open));
    else
        pass_condition(p, CONDITION, true, "OwnCertificates",
                       "etcd accepts only the cluster's own clients");
    return STEP_DONE;
}
