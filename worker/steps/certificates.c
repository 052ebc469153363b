#include "worker/steps/certificates.h"

#include <inttypes.h>

#include "drover/pki.h"
#include "worker/backup/backup.h"
#include "worker/pass/record.h"
#include "worker/reconcile/vitals.h"
#include "worker/steps/pod_template.h"
#include "worker/steps/steps.h"

#define AUTHORITY_LIFETIME (3650 * DAYS)

static bool is_mounted(const struct engine *engine, const struct certificate *certificate)
{
    for (const struct certificate *const *one = engine->certificates; *one; one++)
        if (*one == certificate)
            return true;
    return false;
}

static const char *client_secret(const struct cluster *cluster)
{
    return textf(cluster, "%s-client", cluster->name);
}

bool has_client_secret(const struct pass *p)
{
    return pass_child(p, KIND_SECRET, client_secret(p->cluster));
}

const char *certificate_secret(const struct cluster *cluster, const struct certificate *certificate)
{
    if (cluster->tls == TLS_PROVIDED)
        return string_at(cluster->spec, "tls", certificate->provided, "secretName");
    if (!is_mounted(cluster->engine, certificate))
        return client_secret(cluster);
    return textf(cluster, "%s-%s-tls", cluster->name, certificate->name);
}

json_t *certificate_volume(const struct cluster *cluster, const struct certificate *certificate)
{
    if (cluster->tls == TLS_DISABLED)
        return NULL;
    return json_make("{name: %s-tls, secret: {secretName: %s, defaultMode: %d}}", certificate->name,
                     certificate_secret(cluster, certificate), 0440);
}

json_t *certificate_mount(const struct cluster *cluster, const struct certificate *certificate,
                          const char *path)
{
    if (cluster->tls == TLS_DISABLED)
        return NULL;
    return json_make("{name: %s-tls, mountPath: %s, readOnly: true}", certificate->name, path);
}

static struct credentials stored_credentials(const struct child *secret)
{
    return (struct credentials){
        .ca = child_secret_value(secret, "ca.crt"),
        .certificate = child_secret_value(secret, "tls.crt"),
        .key = child_secret_value(secret, "tls.key"),
    };
}

enum verdict read_credentials(struct pass *p, const struct certificate *certificate,
                              struct credentials *credentials)
{
    const char *name = certificate_secret(p->cluster, certificate);
    if (p->cluster->tls == TLS_PROVIDED) {
        TRY(pass_secret_key(p, name, "ca.crt", &credentials->ca));
        TRY(pass_secret_key(p, name, "tls.crt", &credentials->certificate));
        return pass_secret_key(p, name, "tls.key", &credentials->key);
    }
    *credentials = stored_credentials(pass_child(p, KIND_SECRET, name));
    if (credentials->ca && credentials->certificate && credentials->key)
        return STEP_DONE;
    return pass_wait(p, "Progressing", "Secret %s has yet to be made", name);
}

const json_t *authority_names(const struct cluster *cluster)
{
    const struct engine *engine = cluster->engine;
    json_t *names = keep(cluster, json_make("[%s]", engine->client_certificate->authority));
    for (const struct certificate *const *one = engine->certificates; *one; one++)
        if (!json_has_string(names, (*one)->authority))
            json_array_append_new(names, json_string((*one)->authority));
    return names;
}

void add_authority(struct pass *p, json_t *secrets, const char *name)
{
    auto_key_pair authority = { 0 };
    if (!p->preview) {
        /* Programs look a CA up by its subject, so two that are trusted at once must differ. */
        auto_free char *serial = pki_random_token(8);
        authority = pki_new_authority(&(struct certificate_request){
            .common_name = textf(p->cluster, "%s CA %s", p->cluster->name, serial),
            .organization = "Drover",
            .now_unix = p->now.unix_time,
            .lifetime = AUTHORITY_LIFETIME,
        });
    }
    json_object_update_new(secrets, json_make("{%s-ca.crt: %s, %s-ca.key: %s}", name,
                                              p->preview ? PLACEHOLDER : authority.certificate,
                                              name, p->preview ? PLACEHOLDER : authority.key));
}

void add_missing_authorities(struct pass *p, json_t *secrets)
{
    each_element(name, authority_names(p->cluster))
        if (!identity_value(p, textf(p->cluster, "%s-ca.key", json_string_value(name))))
            add_authority(p, secrets, json_string_value(name));
}

static const char *authority_part(struct pass *p, const struct certificate *certificate,
                                  const char *part)
{
    const char *text = identity_value(p, textf(p->cluster, "%s-%s", certificate->authority, part));
    return text ? text : "";
}

/* The signer comes first, so the bundle also changes when a rotation switches signers. */
static const char *trust_bundle(struct pass *p, const struct certificate *certificate)
{
    return textf(p->cluster, "%s%s%s", authority_part(p, certificate, "ca.crt"),
                 authority_part(p, certificate, "next-ca.crt"),
                 authority_part(p, certificate, "old-ca.crt"));
}

static const char *const *as_strings(const struct cluster *cluster, json_t *names)
{
    const char **strings = keep_zeroed(cluster, json_array_size(names) + 1, sizeof(char *));
    each_element(name, keep(cluster, names))
        strings[name_index] = json_string_value(name);
    return strings;
}

/* Wildcards, so that scaling needs no new certificate. */
static json_t *server_names(const struct cluster *cluster)
{
    json_t *names = json_make("[localhost, 127.0.0.1]");
    each_component(c, cluster) {
        const char *service = client_service_name(c), *host = client_service_host(c);
        json_auto_t *more =
            json_make("[*.%s, *.%s.%s.svc, %s, %s, %s.%s, %s, %s.%s]", peer_domain(c),
                      peer_service_name(c), cluster->namespace, peer_domain(c), service, service,
                      cluster->namespace, host, host, cluster->domain);
        json_array_extend(names, more);
    }
    each_element(name, json_at(cluster->spec, "tls", "extraSANs"))
        json_array_append(names, name);
    return names;
}

static struct certificate_request request_for(struct pass *p, const struct certificate *certificate)
{
    bool is_named = p->cluster->revision >= certificate->named_from;
    return (struct certificate_request){
        .common_name = is_named ? certificate->common_name : NULL,
        .organization = certificate->organization,
        .names = certificate->server ? as_strings(p->cluster, server_names(p->cluster)) : NULL,
        .server = certificate->server,
        .client = certificate->client,
        .now_unix = p->now.unix_time,
        .lifetime = p->cluster->certificate_lifetime,
    };
}

/* Says that this very pair was issued for this request by this CA, without parsing either. */
static uint64_t seal_of(const struct certificate *certificate,
                        const struct certificate_request *request, const char *signer,
                        const struct credentials *issued, millis renew_at)
{
    uint64_t seal = hash_text(hash_text(HASH_START, issued->certificate), issued->key);
    seal = hash_number(hash_number(hash_text(seal, signer), request->lifetime), renew_at / SECONDS);
    for (const char *const *name = request->names; name && *name; name++)
        seal = hash_text(seal, *name);
    return certificate->named_from && request->common_name ? hash_text(seal, request->common_name)
                                                           : seal;
}

/* A pair that is replaced early keeps its date, since the date is what restarts pods. */
static millis renewal_date(const struct pass *p, const struct child *secret)
{
    millis latest = p->now.unix_time + p->cluster->certificate_lifetime * 2 / 3;
    millis renew_at = child_renewal_date(secret);
    return renew_at <= p->now.unix_time || renew_at > latest + 1 * HOURS ? latest : renew_at;
}

void assume_certificates_renewed(struct pass *p)
{
    each_child(child, p->tenant)
        if (child_renewal_date(child))
            child->secret.renew_at_unix = renewal_date(p, child);
}

/* 0 if the pair is the first that its Secret has had, or cannot be read. */
static millis renewed_at(struct pass *p, const struct certificate *certificate)
{
    struct credentials pair = { 0 };
    if (p->cluster->tls == TLS_PROVIDED)
        return read_credentials(p, certificate, &pair) == STEP_DONE
                   ? pki_validity(pair.certificate).from_unix
                   : 0;
    const struct child *secret =
        pass_child(p, KIND_SECRET, certificate_secret(p->cluster, certificate));
    return secret ? secret->secret.renewed_unix : 0;
}

static bool mounts(struct pass *p, const struct member *m, const struct certificate *certificate)
{
    const struct component *c = m->component;
    json_auto_t *pod = c->role->pod(p, c, c->role->workload == POD_GROUPS ? m : NULL);
    /* As text, since it may be a volume of its own or a part of a projected one. */
    auto_free char *volumes = json_text(pod ? json_at(pod, "spec", "volumes") : json_null());
    return !pod || contains(volumes, textf(p->cluster, "\"%s\"",
                                           certificate_secret(p->cluster, certificate)));
}

bool predates_renewal(struct pass *p, const struct member *m)
{
    if (p->cluster->tls == TLS_DISABLED || p->cluster->engine->reloads_certificates)
        return false;
    for (const struct certificate *const *one = p->cluster->engine->certificates; *one; one++)
        if (m->pod->created_unix <= renewed_at(p, *one) && mounts(p, m, *one))
            return true;
    return false;
}

static struct child *renewed_secret(struct pass *p, const struct member *m,
                                    const struct certificate *certificate)
{
    struct child *secret =
        tenant_child(p->tenant, KIND_SECRET, certificate_secret(p->cluster, certificate));
    return secret && m->pod->created_unix <= secret->secret.renewed_unix ? secret : NULL;
}

millis renewal_deadline(struct pass *p, const struct member *m)
{
    /* Nothing tells how long the certificate that a user has replaced had left. */
    millis deadline = p->cluster->tls == TLS_GENERATED ? NEVER : 0;
    for (const struct certificate *const *one = p->cluster->engine->certificates; *one; one++) {
        const struct child *secret = renewed_secret(p, m, *one);
        if (secret) {
            millis expiry = secret->secret.was_due_unix + p->cluster->certificate_lifetime / 3;
            deadline = MIN(deadline, (secret->secret.renewed_unix + expiry) / 2);
        }
    }
    return deadline;
}

static void swap_renewal_dates(struct pass *p, const struct member *m)
{
    for (const struct certificate *const *one = p->cluster->engine->certificates; *one; one++) {
        struct child *secret = renewed_secret(p, m, *one);
        if (secret) {
            millis date = secret->secret.renew_at_unix;
            secret->secret.renew_at_unix = secret->secret.was_due_unix;
            secret->secret.was_due_unix = date;
        }
    }
}

bool is_outdated_only_by_renewal(struct pass *p, const struct member *m)
{
    const struct component *c = m->component;
    swap_renewal_dates(p, m);
    json_auto_t *before = build_pod_template(p, c, c->role->workload == POD_GROUPS ? m : NULL);
    swap_renewal_dates(p, m);
    return annotated_hash(before, ANNOTATION_TEMPLATE) == m->pod->template_hash;
}

static const char *after_first_certificate(const char *pem)
{
    static const char end[] = "-----END CERTIFICATE-----\n";
    const char *found = strstr(pem, end);
    return found ? found + strlen(end) : pem;
}

enum verdict require_authority_known(struct pass *p)
{
    const struct cluster *cluster = p->cluster;
    const struct certificate *certificate = cluster->engine->certificates[0];
    if (cluster->tls != TLS_GENERATED || true_at(cluster->spec, "hibernate") ||
        !cluster->initialised)
        return STEP_DONE;
    const struct child *secret =
        pass_child(p, KIND_SECRET, certificate_secret(cluster, certificate));
    struct credentials pair = stored_credentials(secret);
    if (pass_is_current(p, secret) || !pair.ca || !pair.certificate)
        return STEP_DONE;
    const char *signer =
        textf(cluster, "%.*s", (int)(after_first_certificate(pair.ca) - pair.ca), pair.ca);
    const char *signers = textf(cluster, "%s%s", signer, after_first_certificate(pair.certificate));
    struct certificate_request request = request_for(p, certificate);
    /* Without its seal it is the Secret that was edited, and that is put right. */
    if (contains(trust_bundle(p, certificate), signer) ||
        secret->secret.seal !=
            seal_of(certificate, &request, signers, &pair, child_renewal_date(secret)))
        return STEP_DONE;
    return pass_fail(p, "RecordMismatch",
                     "Secret %s is from before a rotation of the CA; put the newest back, or set "
                     "spec.hibernate for a moment to return to its CA",
                     p->identity->name);
}

/* Puts a valid pair into `plain`: the one that Secret `name` has, or else a new one. */
static enum verdict certify(struct pass *p, const struct certificate *certificate, const char *name,
                            json_t *plain, json_t *annotations)
{
    const struct child *secret = pass_child(p, KIND_SECRET, name);
    struct certificate_request request = request_for(p, certificate);
    struct credentials pair = stored_credentials(secret);
    struct key_pair signer = { (char *)authority_part(p, certificate, "ca.crt"),
                               (char *)authority_part(p, certificate, "ca.key") };

    const char *chain = certificate->server ? authority_part(p, certificate, "cross.crt") : "";
    const char *signers = textf(p->cluster, "%s%s", signer.certificate, chain);
    millis latest = p->now.unix_time + request.lifetime * 2 / 3;
    millis renew_at = renewal_date(p, secret);

    if (p->preview) {
        pair.certificate = pair.key = PLACEHOLDER;
    } else if (!secret ||
               secret->secret.seal != seal_of(certificate, &request, signers, &pair, renew_at)) {
        struct key_pair issued;
        struct error error;
        if (!pki_issue(&signer, &request, &issued, &error))
            return pass_fail(p, "IdentityDamaged", "cannot issue Secret %s: %s", name, error.text);
        pair.certificate =
            textf(p->cluster, "%s%s", keep_text(p->cluster, issued.certificate), chain);
        pair.key = keep_text(p->cluster, issued.key);
        renew_at = MIN(renew_at, latest);
    }
    json_object_update_new(plain,
                           json_make("{ca.crt: %s, tls.crt: %s, tls.key: %s}",
                                     trust_bundle(p, certificate), pair.certificate, pair.key));
    bool is_due = child_renewal_date(secret) && child_renewal_date(secret) <= p->now.unix_time;
    millis renewed = is_due ? p->now.unix_time : secret ? secret->secret.renewed_unix : 0;
    if (renewed)
        json_put(annotations, json_string(keep_text(p->cluster, format_time(renewed))),
                 ANNOTATION_RENEWED);
    millis was_due = is_due ? child_renewal_date(secret) : secret ? secret->secret.was_due_unix : 0;
    if (was_due)
        json_put(annotations, json_string(keep_text(p->cluster, format_time(was_due))),
                 ANNOTATION_WAS_DUE);
    if (!p->preview)
        json_object_update_new(
            annotations,
            json_make("{" ANNOTATION_RENEW ": %s, " ANNOTATION_SEAL ": %s}",
                      keep_text(p->cluster, format_time(renew_at)),
                      textf(p->cluster, "%016" PRIx64,
                            seal_of(certificate, &request, signers, &pair, renew_at))));
    return STEP_DONE;
}

static enum verdict copy_credentials(struct pass *p, const struct certificate *certificate,
                                     json_t *plain)
{
    struct credentials pair;
    TRY(read_credentials(p, certificate, &pair));
    json_object_update_new(plain, json_make("{ca.crt: %s, tls.crt: %s, tls.key: %s}", pair.ca,
                                            pair.certificate, pair.key));
    return STEP_DONE;
}

/* `plain` is stolen. The pair is issued into this Secret, or copied if it lives in another. */
static json_t *secret_with_pair(struct pass *p, const struct wanted *wanted, json_t *plain)
{
    const struct certificate *certificate = wanted->context;
    json_auto_t *annotations = json_object();
    if (!keep(p->cluster, plain))
        return NULL;
    if (p->cluster->tls != TLS_DISABLED) {
        bool lives_here = p->cluster->tls == TLS_GENERATED &&
                          equal(certificate_secret(p->cluster, certificate), wanted->name);
        if ((lives_here ? certify(p, certificate, wanted->name, plain, annotations)
                        : copy_credentials(p, certificate, plain)) != STEP_DONE)
            return NULL;
    }
    return json_make("{metadata: {annotations: %p}, type: Opaque, data: %p}",
                     json_share(annotations), encode_secret_data(plain));
}

static json_t *build_certificate(struct pass *p, const struct wanted *wanted)
{
    return secret_with_pair(p, wanted, json_object());
}

static json_t *build_client_secret(struct pass *p, const struct wanted *wanted)
{
    return secret_with_pair(p, wanted, p->cluster->engine->client_data(p));
}

enum verdict step_client_secret(struct pass *p, const struct component *none)
{
    if (is_restoring(p->cluster))
        return STEP_DONE; /* applications must not find it half full */
    return pass_ensure(p, &(struct wanted){ KIND_SECRET, client_secret(p->cluster),
                                            .context = p->cluster->engine->client_certificate,
                                            .build = build_client_secret });
}

static enum verdict check_provided(struct pass *p, const struct certificate *certificate)
{
    struct credentials pair;
    TRY(read_credentials(p, certificate, &pair));
    vitals_note_provided(p, pair.certificate, pair.ca);
    json_t *hosts = json_array();
    each_component(c, p->cluster)
        if (certificate->server && c->member_count)
            json_array_append_new(hosts,
                                  json_string(member_host(&c->members[c->member_count - 1])));
    struct certificate_request request = request_for(p, certificate);
    request.names = as_strings(p->cluster, hosts);

    struct error error;
    struct key_pair keys = { (char *)pair.certificate, (char *)pair.key };
    if (pki_check(&keys, pair.ca, &request, &error))
        return STEP_DONE;
    pass_wake_at(p, p->now.boot + 1 * MINUTES); /* it may only be too early for it */
    return pass_fail(p, "BadCertificate", "spec.tls.%s: Secret %s: %s", certificate->provided,
                     certificate_secret(p->cluster, certificate), error.text);
}

static enum verdict check_all_provided(struct pass *p)
{
    /* Parsing certificates is dear: check them when something changes, and hourly for expiry. */
    uint64_t occasion = hash_number(p->stamp, p->now.unix_time / HOURS);
    if (p->preview || p->tenant->certificates_checked == occasion)
        return STEP_DONE;
    vitals_forget_provided(p);
    for (const struct certificate *const *one = p->cluster->engine->certificates; *one; one++)
        TRY(check_provided(p, *one));
    TRY(check_provided(p, p->cluster->engine->client_certificate));
    p->tenant->certificates_checked = occasion;
    return STEP_DONE;
}

enum verdict step_certificates(struct pass *p, const struct component *none)
{
    if (p->cluster->tls != TLS_GENERATED)
        return p->cluster->tls == TLS_PROVIDED ? check_all_provided(p) : STEP_DONE;
    enum verdict worst = STEP_DONE;
    for (const struct certificate *const *one = p->cluster->engine->certificates;
         *one && (worst == STEP_DONE || pass_is_creating(p)); one++) {
        enum verdict verdict =
            pass_ensure(p, &(struct wanted){ KIND_SECRET, certificate_secret(p->cluster, *one),
                                             .context = *one, .build = build_certificate });
        worst = MAX(worst, verdict);
    }
    return worst;
}

bool certificates_are_current(const struct pass *p)
{
    for (const struct certificate *const *one = p->cluster->engine->certificates; *one; one++)
        if (!pass_is_current(p, pass_child(p, KIND_SECRET, certificate_secret(p->cluster, *one))))
            return false;
    return pass_is_current(p, pass_child(p, KIND_SECRET, client_secret(p->cluster)));
}

enum verdict digest_certificate(struct pass *p, const struct certificate *certificate,
                                json_t *digest)
{
    bool provided = p->cluster->tls == TLS_PROVIDED;
    bool reloads = p->cluster->engine->reloads_certificates;
    struct credentials pair = { 0 };
    if (provided || !reloads)
        TRY(read_credentials(p, certificate, &pair));
    json_array_append_new(digest,
                          json_make("%s", provided ? pair.ca : trust_bundle(p, certificate)));
    if (reloads)
        return STEP_DONE;
    const struct child *secret =
        pass_child(p, KIND_SECRET, certificate_secret(p->cluster, certificate));
    json_array_append_new(
        digest, provided ? json_make("%s", pair.certificate)
                         : json_make("[%ld, %p]", child_renewal_date(secret),
                                     json_share(json_at(p->cluster->spec, "tls", "extraSANs"))));
    return STEP_DONE;
}
