/*
 * Replaces the CAs without a moment in which two members distrust each other. The old CA signs the
 * new one and stays trusted, so a client that never reads N-client again goes on working.
 */
#include "drover/pki.h"
#include "worker/ops/internal.h"

#define MOST_OLD_AUTHORITIES 3 /* each lengthens the chain of every handshake */
#define ROTATE_WITH_LEFT (3650 * DAYS / 3)

static bool any_has(struct pass *p, const char *part)
{
    each_text(name, authority_names(cluster_of(p)))
        if (identity_value(p, textf("%s-%s", name, part)))
            return true;
    return false;
}

static const char *part_of_first(struct pass *p, const char *part)
{
    return authority_part(p, *authority_names(cluster_of(p)), part);
}

static int count_old(struct pass *p)
{
    int count = 0;
    for (const char *at = part_of_first(p, "old-ca.crt"); (at = strstr(at, "-----BEGIN ")); at++)
        count++;
    return count;
}

static struct outcome require_generated(struct pass *p)
{
    if (cluster_of(p)->tls == TLS_GENERATED)
        return DONE;
    return stalled(REASON_REFUSED, "only generated certificates have a CA that Drover can rotate");
}

static struct outcome trust_new(struct pass *p)
{
    TRY(require_generated(p));
    if (any_has(p, "next-ca.crt"))
        return DONE;
    if (cluster_of(p)->journal.request.uid && count_old(p) >= MOST_OLD_AUTHORITIES)
        return stalled(REASON_REFUSED,
                       "%d earlier CAs are still trusted; run FinishCARotation first",
                       count_old(p));
    TRY(require_healthy(p));
    json_t *secrets = json_object();
    each_text(name, authority_names(cluster_of(p)))
        add_authority(p, secrets, textf("%s-next", name));
    return record_save_with(p, secrets);
}

static struct outcome sign_with_new(struct pass *p)
{
    if (!any_has(p, "next-ca.crt"))
        return DONE;
    json_auto_t *secrets = json_object();
    each_text(name, authority_names(cluster_of(p))) {
        const char *next = authority_part(p, name, "next-ca.crt");
        struct key_pair old = { (char *)authority_part(p, name, "ca.crt"),
                                (char *)authority_part(p, name, "ca.key") };
        auto_free char *cross = pki_cross_sign(&old, next);
        if (!cross)
            return stalled(REASON_IDENTITY_DAMAGED, "Secret %s: the CA %s cannot be read",
                           cluster_of(p)->identity->name, name);
        json_object_update_new(
            secrets, json_make("{%s-old-ca.crt: %s%s, %s-cross.crt: %s%s, %s-ca.crt: %s,"
                               " %s-ca.key: %s, %s-next-ca.crt: null, %s-next-ca.key: null}",
                               name, old.certificate, authority_part(p, name, "old-ca.crt"), name,
                               cross, authority_part(p, name, "cross.crt"), name, next, name,
                               authority_part(p, name, "next-ca.key"), name, name));
    }
    return record_save_with(p, json_share(secrets));
}

static struct outcome distrust_old(struct pass *p)
{
    TRY(require_generated(p));
    if (!any_has(p, "old-ca.crt"))
        return DONE;
    json_t *secrets = json_object();
    each_text(name, authority_names(cluster_of(p)))
        json_object_update_new(secrets,
                               json_make("{%s-old-ca.crt: null, %s-cross.crt: null}", name, name));
    return record_save_with(p, secrets);
}

static millis old_expire_at(struct pass *p)
{
    return pki_longest_validity(part_of_first(p, "old-ca.crt")).until_unix;
}

static struct outcome distrust_expired(struct pass *p)
{
    return pass_now(p).unix_time >= old_expire_at(p) ? distrust_old(p) : DONE;
}

static struct outcome spread(struct pass *p)
{
    if (cluster_of(p)->tls == TLS_GENERATED && !certificates_are_current(p))
        return waiting(REASON_PROGRESSING, "the certificates have yet to be written");
    return phase_roll(p);
}

/* A rotation that lost its journal may have left members with certificates of the old CA. */
static struct outcome require_all_reissued(struct pass *p)
{
    TRY(require_generated(p));
    return spread(p);
}

const struct phase rotate_authorities[] = {
    { "trust-new", trust_new },
    { "spread-trust", spread },
    { "sign-with-new", sign_with_new },
    { "spread-certificates", spread },
    { "distrust-old", distrust_expired },
    { "spread-distrust", spread },
    { 0 },
};

const struct phase finish_rotation[] = {
    { "spread-certificates", require_all_reissued },
    { "distrust-old", distrust_old },
    { "spread-distrust", spread },
    { 0 },
};

static struct outcome begin_unasked(struct pass *p, enum procedure procedure, const char *change,
                                    millis latest_unix)
{
    TRY(require_unasked_permit(p, change, latest_unix));
    return begin_procedure(p, (struct journal){ .procedure = procedure });
}

struct outcome plan_rotation(struct pass *p)
{
    struct cluster *cluster = cluster_of(p);
    struct cluster_state *state = pass_state(p);
    if (cluster->tls != TLS_GENERATED || cluster->paused || !cluster->initialised ||
        !is_healthy(&cluster->health))
        return DONE;
    if (state->authority.stamp != pass_stamp(p)) { /* parsing a certificate is dear */
        millis end = pki_validity(part_of_first(p, "ca.crt")).until_unix;
        state->authority.expires_at_unix = end ? end : NEVER;
        state->authority.old_expire_at_unix = any_has(p, "old-ca.crt") ? old_expire_at(p) : NEVER;
        state->authority.was_interrupted = any_has(p, "next-ca.crt");
        state->authority.stamp = pass_stamp(p);
    }
    millis expiry = state->authority.expires_at_unix;
    if (state->authority.was_interrupted)
        return begin_unasked(p, PROCEDURE_ROTATE_CA, "CA rotation", 0);
    if (pass_now(p).unix_time >= expiry - ROTATE_WITH_LEFT)
        return begin_unasked(p, PROCEDURE_ROTATE_CA, "CA rotation", expiry - ROTATE_WITH_LEFT / 2);
    if (pass_now(p).unix_time >= state->authority.old_expire_at_unix)
        return begin_unasked(p, PROCEDURE_FINISH_CA_ROTATION, "removal of an expired CA", NEVER);
    return DONE;
}

void judge_rotation(struct pass *p)
{
    if (cluster_of(p)->tls == TLS_GENERATED && any_has(p, "old-ca.crt"))
        pass_condition(p, "OldCATrusted", true, "RotationUnfinished",
                       "once every client has read the client Secret again, run FinishCARotation");
    else
        pass_drop_condition(p, "OldCATrusted");
}
