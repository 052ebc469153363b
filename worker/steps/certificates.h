/*
 * Certificates, generated or the user's own. N-identity has each CA as <authority>-ca.crt and .key;
 * during a rotation also <authority>-next-ca.crt and .key. From then until it is finished,
 * <authority>-old-ca.crt has the earlier CAs, and <authority>-cross.crt each one's successor as
 * signed by it; servers send those along with their own certificate.
 */
#pragma once

#include "worker/pass/pass.h"

/* A volume named <name>-tls with those three files; NULL without TLS. */
json_t *certificate_volume(const struct cluster *cluster, const struct certificate *certificate);
