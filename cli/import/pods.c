/* Images, resources, claims and placement: every operator takes these from Kubernetes' types. */
#include <ctype.h>

#include "cli/import/conversion.h"
#include "worker/model/spec.h"

#define HOST_KEY "kubernetes.io/hostname"
#define BY_HAND "if you need it, write it in the component's podTemplate"
#define ZONE_KEY "topology.kubernetes.io/zone"

/* "25.2.2" from "stable-25.2.2-relwithdebinfo"; NULL from "latest" or "4". */
static char *version_in(const char *tag)
{
    const char *start = tag + strcspn(tag, "0123456789");
    size_t length = strspn(start, "0123456789.");
    while (length && start[length - 1] == '.')
        length--;
    return memchr(start, '.', length) ? xstrndup(start, length) : NULL;
}

static const char *without_hub(const char *repository)
{
    return starts_with(repository, "docker.io/") ? repository + strlen("docker.io/") : repository;
}

void carry_image(struct conversion *c, const json_t *image)
{
    const char *whole = json_string_value(image);
    if (!whole) {
        give(image, c->to, "image"); /* for the schema to refuse */
        return;
    }
    auto_free char *repository = xstrndup(whole, strcspn(whole, "@"));
    char *tag = strrchr(repository, ':');
    tag = tag && !contains(tag, "/") ? tag : NULL;
    if (tag)
        *tag++ = '\0';
    auto_free char *found = tag ? version_in(tag) : NULL;
    const char *own = string_at(c->to, "version");
    auto_free char *stated = xstrdup(is_empty(own) && !found ? c->version : own);
    if (is_empty(stated) && found)
        json_put(c->to, json_string(found), "version");

    /* A tag that names no version, or another one, would run something else than `version` says. */
    bool fits =
        found ? is_empty(stated) || equal(found, stated + (*stated == 'v')) : contains(whole, "@");
    const char *usual = textf("%s%s", text_or(c->engine->tag_prefix, ""), text_or(found, ""));
    if (fits && (!equal(tag, usual) || contains(whole, "@")))
        give(image, c->to, "image");
    else if (!equal(without_hub(repository), without_hub(c->engine->image)))
        json_put(c->to, json_make("%s", repository), "image");
    if (!fits && tag)
        note(c, "the image's tag gives way to that of the version");
}

void carry_quantities(json_t *from, json_t *component)
{
    each_of(side, "requests", "limits") {
        json_t *amounts = json_at(from, side);
        each_field(resource, amount, keep(json_copy(amounts)))
            if (!equal(resource, "storage")) /* no container has that */
                give(as_text(take(amounts, resource)), component, "resources", side, resource);
    }
}

void carry_claim(json_t *claim_spec, json_t *component)
{
    give(as_text(take(claim_spec, "resources", "requests", "storage")), component, "storage",
         "size");
    give(take(claim_spec, "storageClassName"), component, "storage", "className");
    take_if(claim_spec, "accessModes", json_make("[ReadWriteOnce]"));
    take_if(claim_spec, "volumeMode", json_string("Filesystem"));
    give(take(claim_spec, "accessModes"), component, "claimTemplate", "spec", "accessModes");
    give(take(claim_spec, "selector"), component, "claimTemplate", "spec", "selector");
}

double disk_of(const struct conversion *c, const json_t *component, const char *role)
{
    double bytes = quantity_of(json_at(component, "storage", "size"));
    if (!bytes)
        parse_quantity(role_named(c->engine, role)->data.size, &bytes);
    return bytes;
}

/* Each operator labels its pods with the resource's name, alone or as the start of a value. */
static bool selects_own_pods(const struct conversion *c, const json_t *term)
{
    each_field(key, value, json_at(term, "labelSelector", "matchLabels"))
        if (c->name && starts_with(json_string_value(value), c->name))
            return true;
    each_element(expression, json_at(term, "labelSelector", "matchExpressions"))
        if (c->name && equal(string_at(expression, "operator"), "In") &&
            json_has_string(json_at(expression, "values"), c->name))
            return true;
    return false;
}

/* The old terms select the old operator's labels, so only what they aim at can be carried. */
static void carry_spread(struct conversion *c, const json_t *list, size_t index, const json_t *term,
                         bool required)
{
    json_t *whole = json_array_get(list, index);
    const char *key = string_at(term, "topologyKey");
    const char *scope = equal(key, HOST_KEY) ? "hosts" : equal(key, ZONE_KEY) ? "zones" : NULL;
    if (!scope || c->placement_is_taken || !selects_own_pods(c, term)) {
        leave_item(c, list, index,
                   c->placement_is_taken
                       ? "spec.placement follows the fault domain instead"
                       : "spec.placement only spreads a component's own pods over "
                         "hosts and zones; " BY_HAND);
        return;
    }
    if (required)
        json_put(c->to, json_string("Required"), "placement", scope);
    json_object_clear(whole);
    note(c, "anti-affinity and spread over %s become spec.placement, which is for every component",
         scope);
}

void carry_map(json_t *from, const char *key, json_t *component, const char *part)
{
    if (!json_is_object(json_at(from, key)))
        return;
    each_field(name, value, take(from, key))
        give(value, component, "podTemplate", part, key, name);
}

void carry_scheduling(struct conversion *c, json_t *pod_spec, json_t *component)
{
    carry_map(pod_spec, "nodeSelector", component, "spec");
    each_of(key, "tolerations", "priorityClassName", "schedulerName", "runtimeClassName")
        give(take(pod_spec, key), component, "podTemplate", "spec", key);
    give(take(pod_spec, "affinity", "nodeAffinity"), component, "podTemplate", "spec", "affinity",
         "nodeAffinity");

    each_of(key, "volumes", "initContainers", "sidecars", "hostAliases", "hostNetwork", "dnsConfig",
            "dnsPolicy")
        leave(c, pod_spec, key, "it was made for the old operator's pods; " BY_HAND);
    leave(c, json_at(pod_spec, "affinity"), "podAffinity",
          "it may select the old operator's labels; " BY_HAND);

    const json_t *apart = json_at(pod_spec, "affinity", "podAntiAffinity");
    each_element(term, json_at(apart, "requiredDuringSchedulingIgnoredDuringExecution"))
        carry_spread(c, term_all, term_index, term, true);
    each_element(term, json_at(apart, "preferredDuringSchedulingIgnoredDuringExecution"))
        carry_spread(c, term_all, term_index, json_at(term, "podAffinityTerm"), false);
    each_element(term, json_at(pod_spec, "topologySpreadConstraints"))
        carry_spread(c, term_all, term_index, term,
                     equal(string_at(term, "whenUnsatisfiable"), "DoNotSchedule"));
}

void give_container(struct conversion *c, const json_t *value, json_t *component, const char *key)
{
    if (!value)
        return;
    if (!json_at(component, "podTemplate", "spec", "containers"))
        json_put(component, json_make("[{name: %s}]", c->engine->name), "podTemplate", "spec",
                 "containers");
    give(value, json_array_get(json_at(component, "podTemplate", "spec", "containers"), 0), key);
}

void carry_pod(struct conversion *c, json_t *pod_spec, const char *container, json_t *component)
{
    const char *identity = "Drover's pods run as the engine's user, without an API token";
    carry_scheduling(c, pod_spec, component);
    give(take(pod_spec, "imagePullSecrets"), c->to, "imagePullSecrets");
    each_of(key, "securityContext", "serviceAccount", "serviceAccountName")
        leave(c, pod_spec, key, identity);

    json_t *primary = json_find(json_at(pod_spec, "containers"), "name", container);
    each_element(other, json_at(pod_spec, "containers"))
        if (other != primary)
            leave_item(c, other_all, other_index,
                       "only the database's container is converted; " BY_HAND);
    take(primary, "name");
    carry_quantities(json_at(primary, "resources"), component);
    each_of(key, "env", "envFrom", "imagePullPolicy")
        give_container(c, take(primary, key), component, key);
    leave(c, primary, "securityContext", identity);
}

/* The length of the name in "--name=value"; 0 if the word is no such flag. */
static size_t find_flag(const char *word, bool dashes, const char **name)
{
    *name = word ? word + strspn(word, "-") : "";
    const char *value = strchr(*name, '=');
    /* Without "=", the next word may be its value; and Drover expands no variable. */
    if (!value || !isalpha((unsigned char)**name) || contains(value, "$") ||
        (dashes && *name == word))
        return 0;
    return (size_t)(value - *name);
}

void carry_flags(struct conversion *c, json_t *words, bool dashes, const char *role,
                 json_t *component)
{
    json_t *seen = keep(json_object());
    /* From the end: of a repeated flag the last one counts, and the others stay behind. */
    for (size_t i = json_array_size(words); i--;) {
        const char *name;
        size_t length = find_flag(json_string_value(json_array_get(words, i)), dashes, &name);
        auto_free char *flag = xstrndup(name, length);
        const char *obstacle =
            contains(name, "$") ? "Drover expands no variable; give its value in flags"
            : !length           ? "only a flag of the form name=value is converted; add it to flags"
            : role_owns_flag(role_named(c->engine, role), flag) ? "Drover sets this flag itself"
            : json_at(seen, flag) ? "a later flag of the same name counts"
                                  : NULL;
        if (obstacle) {
            if (json_is_string(json_array_get(words, i)))
                leave_item(c, words, i, obstacle);
            continue;
        }
        json_put(seen, json_true(), flag);
        json_put(component, json_make("%s", name + length + 1), "flags", flag);
        json_array_set_new(words, i, json_null());
    }
}
