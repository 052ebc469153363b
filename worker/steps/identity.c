/* Secret N-identity: the record, the CAs and the engine's tokens. It comes before all else. */
#include "drover/pki.h"
#include "worker/pass/record.h"
#include "worker/steps/certificates.h"
#include "worker/steps/steps.h"

/* What the identity should have and does not, as plain text. */
static json_t *make_missing_secrets(struct pass *p)
{
    json_t *secrets = json_object();
    for (const char *const *key = p->cluster->engine->secrets; key && *key; key++) {
        if (identity_value(p, *key))
            continue;
        auto_free char *token = p->preview ? xstrdup(PLACEHOLDER) : pki_random_token(40);
        json_object_set_new(secrets, *key, json_string(token));
    }
    if (p->cluster->tls == TLS_GENERATED)
        add_missing_authorities(p, secrets);
    return secrets;
}

static json_t *build_identity(struct pass *p, const struct wanted *wanted)
{
    json_t *data = wanted->context ? secret_data(wanted->context) : NULL;
    if (!data) {
        json_auto_t *plain = make_missing_secrets(p);
        auto_free char *record = json_text(p->cluster->record);
        json_object_set_new(plain, RECORD_KEY, json_string(record));
        data = encode_secret_data(plain);
    }
    return json_make("{type: Opaque, data: %p}", data);
}

static bool has_disks(const struct pass *p)
{
    each_child(child, p->tenant)
        if (child->kind == KIND_CLAIM && child->labelled && !child->deleting_since_unix)
            return true;
    return false;
}

static bool makes_first_authority(const struct pass *p, const json_t *missing)
{
    return json_at(
        missing, textf(p->cluster, "%s-ca.key", p->cluster->engine->client_certificate->authority));
}

/* It may have been put back without the labels that a watch selects. */
static enum verdict look_for(struct pass *p, const char *name)
{
    const struct answer *answer;
    TRY(pass_get(p, child_path(p, KIND_SECRET, name), &answer));
    if (answer->status != 200)
        return pass_fail(p, "IdentityLost",
                         "Secret %s is gone but the claims remain; restore it, or "
                         "delete the resource and its claims to start empty",
                         name);
    struct child *unread = child_unknown(KIND_SECRET, name);
    unread->reread_at = 0;
    tenant_store_child(p->tenant, unread, true);
    pass_wake_at(p, p->now.boot);
    return pass_await_reply(p, "reading Secret %s", name);
}

enum verdict step_identity(struct pass *p, const struct component *none)
{
    const char *name = textf(p->cluster, "%s" IDENTITY_SUFFIX, p->cluster->name);
    struct child *child = tenant_child(p->tenant, KIND_SECRET, name);
    if (child) {
        TRY(check_ownership(p, child));
        child_drop_text(child); /* it is its own truth: there is nothing to compare it with */
        json_auto_t *missing = make_missing_secrets(p);
        if (p->cluster->initialised && makes_first_authority(p, missing) &&
            !true_at(p->cluster->spec, "hibernate"))
            return pass_fail(
                p, REASON_INVALID,
                "spec.tls.mode: running members would not trust a generated CA; set spec.hibernate for this change");
        if (json_object_size(missing) || !child->watched)
            return record_save_with(p, json_share(missing));
        return STEP_DONE;
    }

    /* A new identity over old disks would initialise the database a second time. */
    const struct secret *remembered = has_disks(p) ? p->tenant->lost_identity : NULL;
    if (has_disks(p) && !remembered)
        return look_for(p, name);
    TRY(pass_ensure(
        p, &(struct wanted){ KIND_SECRET, name, .context = remembered, .build = build_identity }));
    p->identity = find_identity(p);
    return p->identity ? STEP_DONE : STEP_WAIT; /* a quota has refused it, and has said so */
}
