/* Finds what a pod reads from Secrets and ConfigMaps, so that a change to it restarts the pod. */
#include "drover/pki.h"
#include "worker/steps/certificates.h"
#include "worker/steps/pod_template.h"

static const struct {
    const char *field;
    enum kind kind;
} referring_fields[] = {
    { "secret", KIND_SECRET },           { "secretRef", KIND_SECRET },
    { "secretKeyRef", KIND_SECRET },     { "configMap", KIND_CONFIG_MAP },
    { "configMapRef", KIND_CONFIG_MAP }, { "configMapKeyRef", KIND_CONFIG_MAP },
};

static const struct certificate *certificate_in(const struct cluster *cluster, const char *secret)
{
    for (const struct certificate *const *one = cluster->engine->certificates; *one; one++)
        if (cluster->tls != TLS_DISABLED && equal(certificate_secret(cluster, *one), secret))
            return *one;
    return NULL;
}

static enum verdict read_data(struct pass *p, const struct component *c, enum kind kind,
                              const char *name, const json_t **data)
{
    if (kind == KIND_CONFIG_MAP && c->role->config && equal(name, c->full_name)) {
        *data = c->role->config_is_live ? json_null() : keep(p->cluster, c->role->config(p, c));
        return *data ? STEP_DONE : p->verdict;
    }
    const struct child *own = pass_child(p, kind, name);
    if (!own)
        return pass_reference(p, kind, name, data);
    *data = kind == KIND_SECRET ? keep(p->cluster, secret_data(own->secret.data)) : json_null();
    return STEP_DONE;
}

static enum verdict digest_reference(struct pass *p, const struct component *c, enum kind kind,
                                     const json_t *reference, json_t *digest)
{
    const char *name =
        string_at(reference, json_at(reference, "secretName") ? "secretName" : "name");
    if (is_empty(name))
        return STEP_DONE;
    const struct certificate *certificate =
        kind == KIND_SECRET ? certificate_in(p->cluster, name) : NULL;
    if (certificate)
        return digest_certificate(p, certificate, digest);

    const json_t *data;
    TRY(read_data(p, c, kind, name, &data));
    /* Restarting into a missing Secret would only take a member down. */
    if (!data && !true_at(reference, "optional"))
        return pass_wait(p, "MissingReference", "%s %s does not exist", kinds[kind].name, name);
    const char *key = string_at(reference, "key");
    json_array_append_new(digest,
                          json_make("[%s, %p]", name, json_share(key ? json_at(data, key) : data)));
    return STEP_DONE;
}

static enum verdict walk(struct pass *p, const struct component *c, const json_t *value,
                         json_t *digest)
{
    each_element(element, value)
        TRY(walk(p, c, element, digest));
    each_field(key, field, value) {
        for (size_t i = 0; i < ARRAY_LEN(referring_fields); i++)
            if (equal(key, referring_fields[i].field))
                TRY(digest_reference(p, c, referring_fields[i].kind, field, digest));
        TRY(walk(p, c, field, digest));
    }
    return STEP_DONE;
}

enum verdict digest_references(struct pass *p, const struct component *c, const json_t *template,
                               const char **digest)
{
    /* Salted with the record's token: whoever can read the pod must learn nothing of a Secret. */
    json_auto_t *parts = json_make("[%s]", string_at(p->cluster->record, "token"));
    TRY(walk(p, c, json_at(template, "spec", "volumes"), parts));
    TRY(walk(p, c, json_at(template, "spec", "initContainers"), parts));
    TRY(walk(p, c, json_at(template, "spec", "containers"), parts));
    auto_free char *text = json_dumps(parts, JSON_COMPACT | JSON_SORT_KEYS);
    *digest = keep_text(p->cluster, pki_sha256_hex(span_of(text)));
    return STEP_DONE;
}
