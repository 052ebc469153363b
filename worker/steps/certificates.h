/*
 * Certificates, generated or the user's own. N-identity has each CA as <authority>-ca.crt and .key;
 * during a rotation also <authority>-next-ca.crt and .key. From then until it is finished,
 * <authority>-old-ca.crt has the earlier CAs, and <authority>-cross.crt each one's successor as
 * signed by it; servers send those along with their own certificate.
 */
#pragma once

#include "worker/pass/pass.h"

#define PLACEHOLDER "<generated>"

struct credentials {
    const char *ca, *certificate, *key;
};

/* The Secret with its ca.crt, tls.crt and tls.key. */
const char *certificate_secret(const struct cluster *cluster,
                               const struct certificate *certificate);
enum verdict read_credentials(struct pass *p, const struct certificate *certificate,
                              struct credentials *credentials);

/* A volume named <name>-tls with those three files, and its mount. Both NULL without TLS. */
json_t *certificate_volume(const struct cluster *cluster, const struct certificate *certificate);
json_t *certificate_mount(const struct cluster *cluster, const struct certificate *certificate,
                          const char *path);

/* Adds what a running pod would not notice about the certificate to `digest`. */
enum verdict digest_certificate(struct pass *p, const struct certificate *certificate,
                                json_t *digest);

const json_t *authority_names(const struct cluster *cluster);
void add_authority(struct pass *p, json_t *secrets, const char *name); /* <name>-ca.crt and .key */
void add_missing_authorities(struct pass *p, json_t *secrets);
bool certificates_are_current(const struct pass *p);
bool has_client_secret(const struct pass *p);

/* Whether its pod still runs on a certificate that has since been renewed, and so will expire. */
bool predates_renewal(struct pass *p, const struct member *m);

millis renewal_deadline(struct pass *p,
                        const struct member *m); /* Unix time: half the rest is gone */
bool is_outdated_only_by_renewal(struct pass *p, const struct member *m);

/* Stalls if the members' certificates are of a CA that the identity has never heard of. */
enum verdict require_authority_known(struct pass *p);

/* For a forecast: gives the cached Secrets the dates that step_certificates would. */
void assume_certificates_renewed(struct pass *p);
