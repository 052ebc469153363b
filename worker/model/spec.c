/* Reads a spec into a cluster, with the checks that a schema cannot make or `render` cannot run. */
#include <ctype.h>

#include "worker/backup/backup.h"
#include "worker/model/flags.h"

/* A StatefulSet's name must leave room for the revision hash in its pods' label. */
#define LONGEST_FULL_NAME 52
#define DEFAULT_LIFETIME (365 * DAYS)

static bool is_dns_label(const char *name)
{
    size_t length = strlen(name);
    return length && islower((unsigned char)*name) && name[length - 1] != '-' &&
           strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-") == length;
}

static bool is_dns_name(const char *name)
{
    const char *rest = starts_with(name, "*.") ? name + 2 : name;
    return *rest && strlen(name) <= 253 &&
           strspn(rest, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-.:") ==
               strlen(rest);
}

static const char *suggestion(const struct cluster *cluster, const char *word,
                              const char *const *names)
{
    size_t count = 0;
    struct buffer all = { 0 };
    for (; names && names[count]; count++)
        buffer_printf(&all, "%s%s", count ? ", " : "", names[count]);
    const char *list = keep_text(cluster, buffer_take(&all));
    const char *nearest = nearest_word(word, names, count);
    if (nearest)
        return textf(cluster, "did you mean %s?", nearest);
    return count ? textf(cluster, "choose from %s", list) : "there are none";
}

const char *image_for_version(const struct cluster *cluster, const char *version)
{
    const char *image = string_at(cluster->spec, "image");
    image = is_empty(image) ? cluster->engine->image : image;
    const char *last_part = strrchr(image, '/') ? strrchr(image, '/') : image;
    if (strpbrk(last_part, ":@"))
        return NULL;
    return textf(cluster, "%s:%s%s", image, cluster->engine->tag_prefix, version);
}

static bool parse_release(struct cluster *cluster, struct error *error)
{
    const char *text = string_at(cluster->spec, "version");
    if (!parse_version(text, &cluster->wanted.version))
        return error_set(error, "spec.version: must be a version such as \"3.6.5\"");
    cluster->wanted.text = text + (*text == 'v');

    const char *untagged = image_for_version(cluster, cluster->wanted.text);
    cluster->wanted.image = untagged ? untagged : string_at(cluster->spec, "image");
    cluster->release = cluster->wanted;
    return true;
}

static bool parse_replace_after(struct cluster *cluster, struct error *error)
{
    const char *text = string_at(cluster->spec, "replaceAfter");
    if (equal(text, "never"))
        cluster->replace_after = NEVER;
    else if (text && (!parse_duration(text, &cluster->replace_after) ||
                      cluster->replace_after < 10 * SECONDS))
        return error_set(error, "spec.replaceAfter: must be a duration of at least 10s, or never");
    return true;
}

static bool check_provided(const json_t *tls, const struct certificate *certificate,
                           struct error *error)
{
    if (certificate && is_empty(string_at(tls, certificate->provided, "secretName")))
        return error_set(error, "spec.tls.%s: required when mode is Provided",
                         certificate->provided);
    return true;
}

static bool parse_tls(struct cluster *cluster, struct error *error)
{
    const json_t *tls = json_at(cluster->spec, "tls");
    const char *mode = string_at(tls, "mode"), *lifetime = string_at(tls, "lifetime");
    cluster->tls = equal(mode, "Disabled")   ? TLS_DISABLED
                   : equal(mode, "Provided") ? TLS_PROVIDED
                                             : TLS_GENERATED;
    cluster->certificate_lifetime = DEFAULT_LIFETIME;
    if (lifetime && (!parse_duration(lifetime, &cluster->certificate_lifetime) ||
                     cluster->certificate_lifetime < 30 * SECONDS ||
                     cluster->certificate_lifetime > 1095 * DAYS))
        return error_set(error, "spec.tls.lifetime: must be a duration from 30s to 1095d");
    each_element(name, json_at(tls, "extraSANs"))
        if (!json_is_string(name) || !is_dns_name(json_string_value(name)))
            return error_set(error, "spec.tls.extraSANs[%zu]: must be a DNS name or an IP address",
                             name_index);

    if (cluster->tls != TLS_PROVIDED) {
        static const char *const entries[] = { "server", "peer", "client" };
        for (size_t i = 0; i < ARRAY_LEN(entries); i++)
            if (json_at(tls, entries[i]))
                return error_set(error, "spec.tls.%s: only allowed when mode is Provided",
                                 entries[i]);
        return true;
    }
    for (const struct certificate *const *one = cluster->engine->certificates; *one; one++)
        if (!check_provided(tls, *one, error))
            return false;
    return check_provided(tls, cluster->engine->client_certificate, error);
}

struct component *cluster_add_component(struct cluster *cluster, const char *name,
                                        const struct role *role, const json_t *spec)
{
    assert(cluster->component_count < MAX_COMPONENTS);
    int place = cluster->component_count++;
    /* Behind the other pools of its role, whose default component is always there. */
    if (!equal(name, role->name))
        for (; cluster->components[place - 1].role != role; place--)
            cluster->components[place] = cluster->components[place - 1];

    const json_t *replicas = json_at(spec, "replicas"), *min_ready = json_at(spec, "minReady");
    struct component *c = &cluster->components[place];
    *c = (struct component){
        .cluster = cluster,
        .role = role,
        .name = name,
        .full_name = textf(cluster, "%s-%s", cluster->name, name),
        .spec = spec,
        .replicas = replicas ? (int)MIN(json_integer_value(replicas), INT32_MAX) : role->replicas,
        .min_ready = min_ready ? (int)MIN(json_integer_value(min_ready), INT32_MAX) : INT32_MAX,
    };
    return c;
}

static bool add_pool(struct cluster *cluster, const char *name, const json_t *spec,
                     struct error *error)
{
    const char *role_names[MAX_COMPONENTS] = { 0 }, *role_name = string_at(spec, "role");
    for (size_t i = 0; cluster->engine->roles[i]; i++)
        role_names[i] = cluster->engine->roles[i]->name;

    if (role_named(cluster->engine, name)) {
        if (role_name && !equal(role_name, name))
            return error_set(error,
                             "spec.components.%s.role: a component named after a role must "
                             "have that role",
                             name);
        return true;
    }
    const struct role *role = role_named(cluster->engine, role_name);
    if (!role)
        return error_set(error, "spec.components.%s%s: %s has no such role; %s", name,
                         role_name ? ".role" : "", cluster->engine->name,
                         suggestion(cluster, role_name ? role_name : name, role_names));
    if (role->one_pool)
        return error_set(error, "spec.components.%s: role %s cannot have further pools", name,
                         role->name);
    if (!is_dns_label(name) || ends_with(name, "-peer") || equal(name, "job"))
        return error_set(error,
                         "spec.components.%s: the name must be a DNS label, and neither job "
                         "nor one that ends in -peer",
                         name);
    if (cluster->component_count >= MAX_COMPONENTS / 2 + 2)
        return error_set(error, "spec.components: too many components");
    cluster_add_component(cluster, name, role, spec);
    return true;
}

bool component_check(const struct component *c, struct error *error)
{
    const struct role *role = c->role;
    if (c->replicas < 0 || c->replicas > MOST_REPLICAS)
        return error_set(error, "replicas: must be from 0 to %d", MOST_REPLICAS);
    if (replicas_of(c->cluster, role) < role->min_replicas)
        return error_set(error,
                         "replicas: role %s needs at least %d; spec.hibernate stops a "
                         "cluster",
                         role->name, role->min_replicas);

    const json_t *storage = json_at(c->spec, "storage"), *size = json_at(storage, "size");
    if (!role->data.name && (storage || json_at(c->spec, "claimTemplate")))
        return error_set(error, "%s: role %s has no disk", storage ? "storage" : "claimTemplate",
                         role->name);
    double bytes = json_number_value(size);
    if (size && !(json_is_number(size) || parse_quantity(json_string_value(size), &bytes)))
        return error_set(error, "storage.size: must be a quantity such as 10Gi");
    if (size && bytes < 1024 * 1024)
        return error_set(error, "storage.size: must be at least 1Mi");

    each_field(key, value, json_at(c->spec, "settings"))
        if (!is_listed(role->settings, key))
            return error_set(error, "settings.%s: role %s has no such setting; %s", key, role->name,
                             suggestion(c->cluster, key, role->settings));
    return flags_check(c, error);
}

static bool parse_components(struct cluster *cluster, struct error *error)
{
    const json_t *specs = json_at(cluster->spec, "components");
    for (const struct role *const *role = cluster->engine->roles; *role; role++)
        cluster_add_component(cluster, (*role)->name, *role, json_at(specs, (*role)->name));
    each_field(name, spec, specs)
        if (!add_pool(cluster, name, spec, error))
            return false;

    each_component(c, cluster) {
        if (strlen(c->full_name) > LONGEST_FULL_NAME)
            return error_set(error,
                             "metadata.name: too long: with component %s it may have at "
                             "most %d characters",
                             c->name, LONGEST_FULL_NAME - 1 - (int)strlen(c->name));
        if (!component_check(c, error))
            return error_set(error, "spec.components.%s.%s", c->name, error->text);
    }
    return true;
}

bool cluster_parse(struct cluster *cluster, struct error *error)
{
    const char *engine = string_at(cluster->spec, "engine");
    cluster->engine = engine_named(engine);
    if (!cluster->engine)
        return error_set(error, "spec.engine: this version of Drover does not know it");
    if (!is_dns_label(cluster->name))
        return error_set(error, "metadata.name: must be a DNS label that starts with a letter");
    for (const struct engine *const *other = engines; *other; other++)
        if (*other != cluster->engine && json_at(cluster->spec, (*other)->name))
            return error_set(error, "spec.%s: not allowed with engine %s", (*other)->name, engine);
    cluster->settings = json_at(cluster->spec, engine);

    return parse_release(cluster, error) && parse_tls(cluster, error) &&
           parse_replace_after(cluster, error) && check_backup_spec(cluster, error) &&
           parse_components(cluster, error) && cluster->engine->validate(cluster, error);
}
