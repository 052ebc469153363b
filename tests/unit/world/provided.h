/* Certificates of a user's own CA, for a world. */
#pragma once

#include "drover/encoding.h"
#include "drover/pki.h"
#include "tests/unit/world/world.h"

static inline struct key_pair company_authority(const struct world *w)
{
    return pki_new_authority(&(struct certificate_request){
        .common_name = "company", .now_unix = w->now.unix_time, .lifetime = 100 * DAYS });
}

/* Makes or renews the Secret own-<use>, and names it in spec.tls. It has both usages. */
static inline void provide(struct world *w, const struct key_pair *authority, const char *use,
                           struct certificate_request request)
{
    auto_key_pair pair = { 0 };
    struct error error;
    request.server = request.client = true;
    request.now_unix = w->now.unix_time;
    request.lifetime = 100 * DAYS;
    if (!pki_issue(authority, &request, &pair, &error))
        world_fail(w, "%s", error.text);
    auto_free char *name = format("own-%s", use);
    auto_free char *ca = base64_encode(span_of(authority->certificate));
    auto_free char *certificate = base64_encode(span_of(pair.certificate));
    auto_free char *key = base64_encode(span_of(pair.key));
    json_t *secret = stored(w, KIND_SECRET, name);
    if (!secret)
        secret = store_create(w, KIND_SECRET, json_make("{metadata: {name: %s}}", name));
    json_put(secret, json_make("{ca.crt: %s, tls.crt: %s, tls.key: %s}", ca, certificate, key),
             "data");
    store_touch(w, KIND_SECRET, secret);
    world_edit(w, json_make("{tls: {mode: Provided, %s: {secretName: %s}}}", use, name));
    world_restart_worker(w);
}

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })
