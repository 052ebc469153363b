#include "cli/import/conversion.h"

#include "drover/schema.h"

const struct source *source_of(const json_t *object)
{
    static const struct source *const sources[] = { &kit_source,          &druid_source,
                                                    &seaweed_source,      &cockroach_source,
                                                    &foundationdb_source, &ytsaurus_source };
    for (size_t i = 0; i < ARRAY_LEN(sources); i++) {
        auto_free char *prefix = format("%s/", sources[i]->group);
        if (starts_with(string_at(object, "apiVersion"), prefix) &&
            equal(string_at(object, "kind"), sources[i]->kind))
            return sources[i];
    }
    return NULL;
}

json_t *lend(struct conversion *c, json_t *value)
{
    if (value)
        json_array_append_new(c->kept, value);
    return value;
}

json_t *take_path(struct conversion *c, json_t *object, const char *const *keys)
{
    for (; keys[1]; keys++)
        object = json_object_get(object, *keys);
    json_t *value = lend(c, json_share(json_object_get(object, *keys)));
    json_object_del(object, *keys);
    return json_is_null(value) ? NULL : value;
}

void give_path(const json_t *value, json_t *target, const char *const *keys)
{
    if (value)
        json_put_path(target, json_deep_copy(value), keys);
}

bool take_if(struct conversion *c, json_t *object, const char *key, json_t *same)
{
    return json_equal(json_at(object, key), lend(c, same)) && take(c, object, key);
}

static char *place_of(const json_t *object, const char *key)
{
    return format("%p %s", (const void *)object, key);
}

void leave(struct conversion *c, const json_t *object, const char *key, const char *reason)
{
    auto_free char *place = place_of(object, key);
    json_put(c->reasons, json_string(reason), place);
}

void leave_item(struct conversion *c, const json_t *array, size_t index, const char *reason)
{
    auto_free char *key = format("%zu", index);
    leave(c, array, key, reason);
}

void note(struct conversion *c, const char *pattern, ...)
{
    auto_free char *text = format_arguments(pattern);
    if (!json_has_string(c->notes, text))
        json_array_append_new(c->notes, json_make("%s", text));
}

json_t *as_text(struct conversion *c, const json_t *value)
{
    if (json_is_integer(value))
        return lend(c, json_sprintf("%lld", json_integer_value(value)));
    return json_is_real(value) ? lend(c, json_sprintf("%.15g", json_real_value(value)))
                               : (json_t *)value;
}

json_t *component_in(struct conversion *c, const char *name, const char *role)
{
    if (!json_at(c->to, "components", name))
        json_put(c->to, json_make("{role: %s}", equal(name, role) ? NULL : role), "components",
                 name);
    return json_at(c->to, "components", name);
}

static bool is_blank(const json_t *value)
{
    return json_is_null(value) || (json_is_object(value) && !json_object_size(value)) ||
           (json_is_array(value) && !json_array_size(value));
}

static const char *reason_of_item(const struct conversion *c, const json_t *array, size_t index)
{
    auto_free char *key = format("%zu", index), *place = place_of(array, key);
    return string_at(c->reasons, place);
}

static bool has_reason_below(const struct conversion *c, const json_t *value)
{
    each_field(key, inside, value) {
        auto_free char *place = place_of(value, key);
        if (json_at(c->reasons, place) || has_reason_below(c, inside))
            return true;
    }
    each_element(item, value)
        if (reason_of_item(c, value, item_index) || has_reason_below(c, item))
            return true;
    return false;
}

/*
 * Names what remains of `written`. A part that nothing was taken from is named once, as a whole,
 * unless there is more to say of something in it.
 */
static void list_remains(const struct conversion *c, const json_t *remains, const json_t *written,
                         const char *path, const char *reason, json_t *left)
{
    if (is_blank(remains) && (json_is_null(remains) || !is_blank(written)))
        return;
    bool is_whole = *path && !equal(path, "spec") && json_equal(remains, written);
    if (reason || (is_whole && !has_reason_below(c, remains))) {
        if (reason || !is_blank(remains))
            json_array_append_new(
                left, json_make("'%s: %s'", path, reason ? reason : "has no counterpart"));
        return;
    }
    each_field(key, value, remains) {
        auto_free char *below = format("%s%s%s", path, *path ? "." : "", key);
        auto_free char *place = place_of(remains, key);
        list_remains(c, value, json_at(written, key), below, string_at(c->reasons, place), left);
    }
    for (size_t i = 0; i < json_array_size(remains); i++) {
        auto_free char *below = format("%s[%zu]", path, i);
        list_remains(c, json_array_get(remains, i), json_array_get(written, i), below,
                     reason_of_item(c, remains, i), left);
    }
}

/* By these, a deployment tool would take the new resource for a stray of its own, and prune it. */
static bool claims_ownership(const char *key)
{
    static const char *const prefixes[] = { "app.kubernetes.io/instance",
                                            "app.kubernetes.io/managed-by",
                                            "argocd.argoproj.io/",
                                            "meta.helm.sh/",
                                            "helm.sh/",
                                            "applyset.kubernetes.io/" };
    for (size_t i = 0; i < ARRAY_LEN(prefixes); i++)
        if (starts_with(key, prefixes[i]))
            return true;
    return contains(key, "toolkit.fluxcd.io/");
}

static void carry_marks(struct conversion *c, const json_t *from, const char *kind,
                        json_t *metadata)
{
    json_t *marks = json_at(from, kind);
    each_field(key, value, lend(c, json_copy(marks))) {
        if (claims_ownership(key))
            leave(c, marks, key, "it would let the old resource's owner prune the new one");
        else
            give(take(c, marks, key), metadata, kind, key);
    }
}

static json_t *convert_metadata(struct conversion *c, json_t *from)
{
    static const char *const of_the_server[] = { "uid",      "resourceVersion",   "generation",
                                                 "selfLink", "creationTimestamp", "managedFields" };
    for (size_t i = 0; i < ARRAY_LEN(of_the_server); i++)
        take(c, from, of_the_server[i]);
    take(c, from, "annotations", "kubectl.kubernetes.io/last-applied-configuration");
    json_t *metadata = json_object();
    give(take(c, from, "name"), metadata, "name");
    give(take(c, from, "namespace"), metadata, "namespace");
    carry_marks(c, from, "labels", metadata);
    carry_marks(c, from, "annotations", metadata);
    return metadata;
}

static void drop_blank_components(json_t *spec)
{
    json_t *components = json_at(spec, "components"), *component;
    const char *name;
    void *next;
    json_object_foreach_safe(components, next, name, component)
        if (is_blank(component))
            json_object_del(components, name);
    if (is_blank(components))
        json_object_del(spec, "components");
}

/* What ran without a limit before may be killed under one. */
static void note_memory_limits(struct conversion *c)
{
    for (const struct role *const *role = c->engine->roles; *role; role++) {
        const json_t *component = json_at(c->to, "components", (*role)->name);
        const json_t *replicas = json_at(component, "replicas");
        bool runs = replicas ? json_integer_value(replicas) : (*role)->replicas;
        if (runs && !json_at(component, "resources", "limits", "memory"))
            note(c, "a component without a memory limit gets Drover's default; see drover render");
    }
}

json_t *convert(const struct source *source, const json_t *object, const char *version)
{
    json_auto_t *remains = json_deep_copy(object);
    json_auto_t *kept = json_array();
    json_auto_t *reasons = json_object();
    struct conversion c = {
        .from = json_at(remains, "spec"),
        .to = json_make("{engine: %s, version: %s}", source->engine, ""),
        .name = string_at(object, "metadata", "name"),
        .engine = engine_named(source->engine),
        .version = version,
        .kept = kept,
        .reasons = reasons,
        .notes = json_array(),
    };
    take(&c, remains, "apiVersion");
    take(&c, remains, "kind");
    take(&c, remains, "status");
    json_t *metadata = convert_metadata(&c, json_at(remains, "metadata"));
    source->convert(&c);
    drop_blank_components(c.to);
    note_memory_limits(&c);
    if (equal(string_at(c.to, "version"), ""))
        json_put(c.to, version ? json_make("%s", version) : NULL, "version");
    else if (version && !equal(string_at(c.to, "version"), version))
        note(&c, "--version has no effect, since the source names its own");

    json_t *left = json_array();
    list_remains(&c, remains, object, "", NULL, left);
    return json_make("{resource: {apiVersion: " API_VERSION ", kind: DroverCluster, metadata: %p,"
                     "            spec: %p}, left: %p, notes: %p}",
                     metadata, c.to, left, c.notes);
}
