#include "cli/import/conversion.h"

#include "drover/schema.h"

const struct source *source_of(const json_t *object)
{
    static const struct source *const sources[] = { &kit_source,          &druid_source,
                                                    &seaweed_source,      &cockroach_source,
                                                    &foundationdb_source, &ytsaurus_source };
    for (size_t i = 0; i < ARRAY_LEN(sources); i++)
        if (starts_with(string_at(object, "apiVersion"), textf("%s/", sources[i]->group)) &&
            equal(string_at(object, "kind"), sources[i]->kind))
            return sources[i];
    return NULL;
}

json_t *take_path(json_t *object, const char *const *keys)
{
    for (; keys[1]; keys++)
        object = json_object_get(object, *keys);
    json_t *value = keep(json_share(json_object_get(object, *keys)));
    json_object_del(object, *keys);
    return json_is_null(value) ? NULL : value;
}

void give_path(const json_t *value, json_t *target, const char *const *keys)
{
    if (value)
        json_put_path(target, json_deep_copy(value), keys);
}

bool take_if(json_t *object, const char *key, json_t *same)
{
    return json_equal(json_at(object, key), keep(same)) && take(object, key);
}

static const char *place_of(const json_t *object, const char *key)
{
    return textf("%p %s", (const void *)object, key);
}

void leave(struct conversion *c, const json_t *object, const char *key, const char *reason)
{
    json_put(c->reasons, json_string(reason), place_of(object, key));
}

void leave_item(struct conversion *c, const json_t *array, size_t index, const char *reason)
{
    leave(c, array, textf("%zu", index), reason);
}

void expect(struct conversion *c, json_t *object, const char *key, json_t *same, const char *reason)
{
    if (!take_if(object, key, same))
        leave(c, object, key, reason);
}

void note(struct conversion *c, const char *pattern, ...)
{
    auto_free char *text = format_arguments(pattern);
    if (!json_has_string(c->notes, text))
        json_array_append_new(c->notes, json_make("%s", text));
}

json_t *as_text(const json_t *value)
{
    if (json_is_integer(value))
        return keep(json_sprintf("%lld", json_integer_value(value)));
    return json_is_real(value) ? keep(json_sprintf("%.15g", json_real_value(value)))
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
    return string_at(c->reasons, place_of(array, textf("%zu", index)));
}

static bool has_reason_below(const struct conversion *c, const json_t *value)
{
    each_field(key, inside, value)
        if (json_at(c->reasons, place_of(value, key)) || has_reason_below(c, inside))
            return true;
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
                left, json_make("'%s: %s'", path, text_or(reason, "has no counterpart")));
        return;
    }
    each_field(key, value, remains)
        list_remains(c, value, json_at(written, key), textf("%s%s%s", path, *path ? "." : "", key),
                     string_at(c->reasons, place_of(remains, key)), left);
    each_element(item, remains)
        list_remains(c, item, json_array_get(written, item_index),
                     textf("%s[%zu]", path, item_index), reason_of_item(c, remains, item_index),
                     left);
}

/* By these, a deployment tool would take the new resource for a stray of its own, and prune it. */
static bool claims_ownership(const char *key)
{
    each_of(prefix, "app.kubernetes.io/instance", "app.kubernetes.io/managed-by",
            "argocd.argoproj.io/", "meta.helm.sh/", "helm.sh/", "applyset.kubernetes.io/")
        if (starts_with(key, prefix))
            return true;
    return contains(key, "toolkit.fluxcd.io/");
}

static void carry_marks(struct conversion *c, const json_t *from, const char *kind,
                        json_t *metadata)
{
    json_t *marks = json_at(from, kind);
    each_field(key, value, keep(json_copy(marks))) {
        if (claims_ownership(key))
            leave(c, marks, key, "it would let the old resource's owner prune the new one");
        else
            give(take(marks, key), metadata, kind, key);
    }
}

static json_t *convert_metadata(struct conversion *c, json_t *from)
{
    each_of(key, "uid", "resourceVersion", "generation", "selfLink", "creationTimestamp",
            "managedFields")
        take(from, key);
    take(from, "annotations", "kubectl.kubernetes.io/last-applied-configuration");
    json_t *metadata = json_object();
    give(take(from, "name"), metadata, "name");
    give(take(from, "namespace"), metadata, "namespace");
    carry_marks(c, from, "labels", metadata);
    carry_marks(c, from, "annotations", metadata);
    return metadata;
}

static void drop_blank_components(json_t *spec)
{
    json_t *components = json_at(spec, "components");
    each_field(name, component, keep(json_copy(components)))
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
    struct conversion c = {
        .from = json_at(remains, "spec"),
        .to = json_make("{engine: %s, version: %s}", source->engine, ""),
        .name = string_at(object, "metadata", "name"),
        .engine = engine_named(source->engine),
        .version = version,
        .reasons = keep(json_object()),
        .notes = json_array(),
    };
    each_of(key, "apiVersion", "kind", "status")
        take(remains, key);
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
