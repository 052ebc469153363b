/* Replaces the CAs without a moment in which two members distrust each other. */
#include "drover/pki.h"
#include "worker/ops/ops.h"
#include "worker/pipeline/record.h"
#include "worker/steps/certificates.h"

#define CLIENT_CATCH_UP (5 * MINUTES) /* for applications to load the new N-client */
#define ROTATE_WITH_LEFT (3650 * DAYS / 3)

static const char *key_of(struct pass *p, const json_t *authority, const char *part)
{
    return textf(p->cluster, "%s-%s", json_string_value(authority), part);
}

static bool any_has(struct pass *p, const char *part)
{
    each_element(authority, authority_names(p->cluster))
        if (identity_value(p, key_of(p, authority, part)))
            return true;
    return false;
}

static enum verdict trust_new(struct pass *p)
{
    if (p->cluster->tls != TLS_GENERATED)
        return pass_fail(p, REASON_REFUSED,
                         "only generated certificates have a CA that Drover can rotate");
    if (any_has(p, "next-ca.crt") || any_has(p, "old-ca.crt"))
        return STEP_DONE;
    TRY(require_healthy(p));
    json_t *secrets = json_object();
    each_element(authority, authority_names(p->cluster))
        add_authority(p, secrets, key_of(p, authority, "next"));
    return record_save_with(p, secrets);
}

static enum verdict sign_with_new(struct pass *p)
{
    if (!any_has(p, "next-ca.crt"))
        return STEP_DONE;
    json_t *secrets = json_object();
    each_element(authority, authority_names(p->cluster)) {
        const char *name = json_string_value(authority);
        json_object_update_new(
            secrets, json_make("{%s-old-ca.crt: %s, %s-ca.crt: %s, %s-ca.key: %s,"
                               " %s-next-ca.crt: null, %s-next-ca.key: null}",
                               name, identity_value(p, key_of(p, authority, "ca.crt")), name,
                               identity_value(p, key_of(p, authority, "next-ca.crt")), name,
                               identity_value(p, key_of(p, authority, "next-ca.key")), name, name));
    }
    return record_save_with(p, secrets);
}

static enum verdict distrust_old(struct pass *p)
{
    if (!any_has(p, "old-ca.crt"))
        return STEP_DONE;
    json_t *secrets = json_object();
    each_element(authority, authority_names(p->cluster))
        json_object_set_new(secrets, key_of(p, authority, "old-ca.crt"), json_null());
    return record_save_with(p, secrets);
}

static enum verdict spread(struct pass *p)
{
    if (p->cluster->tls == TLS_GENERATED && !certificates_are_current(p))
        return pass_wait(p, "Progressing", "the certificates have yet to be written");
    if (!journal_noted(p, p->step))
        TRY(journal_note(p, p->step, json_integer(p->now.unix_time)));
    TRY(phase_roll(p));
    millis published = json_integer_value(journal_noted(p, p->step));
    bool is_last = !any_has(p, "next-ca.crt") && !any_has(p, "old-ca.crt");
    if (!is_last && !pass_has_come(p, published + pass_settling(p, CLIENT_CATCH_UP)))
        return pass_wait(p, "Settling", "applications get time to load the new %s-client",
                         p->cluster->name);
    return STEP_DONE;
}

const struct phase rotate_authorities[] = {
    { "trust-new", trust_new },
    { "spread-trust", spread },
    { "sign-with-new", sign_with_new },
    { "spread-certificates", spread },
    { "distrust-old", distrust_old },
    { "spread-distrust", spread },
    { 0 },
};

bool authorities_need_rotation(struct pass *p)
{
    struct tenant *tenant = p->tenant;
    if (p->cluster->tls != TLS_GENERATED || p->health.availability != AVAILABLE ||
        p->health.problem)
        return false;
    if (tenant->authority.stamp != p->stamp) { /* parsing a certificate is dear */
        const json_t *first = json_array_get(authority_names(p->cluster), 0);
        millis expiry = NEVER;
        pki_expiry(identity_value(p, key_of(p, first, "ca.crt")), &expiry);
        bool was_interrupted = any_has(p, "next-ca.crt") || any_has(p, "old-ca.crt");
        tenant->authority.rotate_at_unix = was_interrupted ? 0 : expiry - ROTATE_WITH_LEFT;
        tenant->authority.stamp = p->stamp;
    }
    return p->now.unix_time >= tenant->authority.rotate_at_unix;
}
