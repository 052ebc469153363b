/* Finds what a pod reads from Secrets and ConfigMaps, so that a change to it restarts the pod. */
#include "drover/pki.h"
#include "worker/steps/internal.h"

#define MOST_REFERRED_BYTES (8 << 20) /* that one pod reads */

static const struct {
    const char *field;
    enum kind kind;
} referring_fields[] = {
    { "secret", KIND_SECRET },           { "secretRef", KIND_SECRET },
    { "secretKeyRef", KIND_SECRET },     { "configMap", KIND_CONFIG_MAP },
    { "configMapRef", KIND_CONFIG_MAP }, { "configMapKeyRef", KIND_CONFIG_MAP },
};

static struct outcome read_data(struct pass *p, const struct component *c, enum kind kind,
                                const char *name, const json_t **data)
{
    if (kind == KIND_CONFIG_MAP && c->role->config && equal(name, c->full_name)) {
        json_t *config = json_null();
        if (!c->role->config_is_live)
            TRY(c->role->config(p, c, &config));
        *data = keep(config);
        return DONE;
    }
    const struct child *own = pass_child(p, kind, name);
    if (!own)
        return pass_reference(p, kind, name, data);
    *data = kind == KIND_SECRET ? keep(secret_data(own->secret.data)) : json_null();
    return DONE;
}

/* A template may name one large Secret a thousand times, and so may each component. */
static struct outcome read_once(struct pass *p, const struct component *c, enum kind kind,
                                const char *name, const json_t **data)
{
    struct cluster *cluster = cluster_of(p);
    bool is_config = equal(name, c->full_name);
    auto_free char *key = format("%d %d %s", kind, is_config, name);
    cluster->referred = cluster->referred ? cluster->referred : keep(json_object());
    if ((*data = json_at(cluster->referred, key)))
        return DONE;
    TRY(read_data(p, c, kind, name, data));
    if (is_config || !is_preview(p)) /* where Secrets appear in the course of the pass */
        json_put(cluster->referred, json_share(*data), key);
    return DONE;
}

static struct outcome digest_reference(struct pass *p, const struct component *c, enum kind kind,
                                       const json_t *reference, millis born_unix, json_t *digest)
{
    const char *name =
        string_at(reference, json_at(reference, "secretName") ? "secretName" : "name");
    if (is_empty(name))
        return DONE;
    each_certificate(one, c->cluster->engine)
        if (kind == KIND_SECRET && c->cluster->tls != TLS_DISABLED &&
            equal(certificate_secret(c->cluster, one), name))
            return digest_certificate(p, one, born_unix, digest);

    const json_t *data;
    TRY(read_once(p, c, kind, name, &data));
    /* Restarting into a missing Secret would only take a member down. */
    if (!data && !true_at(reference, "optional"))
        return waiting(REASON_MISSING_REFERENCE, "%s %s does not exist", kinds[kind].name, name);
    const char *key = string_at(reference, "key");
    json_array_append_new(digest,
                          json_make("[%s, %p]", name, json_share(key ? json_at(data, key) : data)));
    return DONE;
}

static struct outcome walk(struct pass *p, const struct component *c, const json_t *value,
                           millis born_unix, json_t *digest)
{
    each_element(element, value)
        TRY(walk(p, c, element, born_unix, digest));
    each_field(key, field, value) {
        for (size_t i = 0; i < ARRAY_LEN(referring_fields); i++)
            if (json_is_object(field) && equal(key, referring_fields[i].field))
                TRY(digest_reference(p, c, referring_fields[i].kind, field, born_unix, digest));
        TRY(walk(p, c, field, born_unix, digest));
    }
    return DONE;
}

static int add_within_limit(const char *bytes, size_t length, void *text)
{
    buffer_add(text, bytes, length);
    return ((struct buffer *)text)->length > MOST_REFERRED_BYTES ? -1 : 0;
}

struct outcome digest_references(struct pass *p, const struct component *c, const json_t *template,
                                 millis born_unix, const char **digest)
{
    /* Salted with the record's token: whoever can read the pod must learn nothing of a Secret. */
    json_auto_t *parts = json_make("[%s]", cluster_of(p)->record->token);
    TRY(walk(p, c, json_at(template, "spec", "volumes"), born_unix, parts));
    TRY(walk(p, c, json_at(template, "spec", "initContainers"), born_unix, parts));
    TRY(walk(p, c, json_at(template, "spec", "containers"), born_unix, parts));
    auto_buffer text = { 0 };
    if (json_dump_callback(parts, add_within_limit, &text, JSON_COMPACT | JSON_SORT_KEYS))
        return stalled(REASON_INVALID_SPEC,
                       "spec.components.%s.podTemplate: its Secrets and ConfigMaps add up to more "
                       "than the limit of %d MiB",
                       c->name, MOST_REFERRED_BYTES >> 20);
    cluster_of(p)->digested += text.length;
    *digest = keep_text(pki_sha256_hex(buffer_span(&text)));
    return DONE;
}
