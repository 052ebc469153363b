#include "worker/steps/internal.h"

#include <inttypes.h>

#include "drover/patch.h"

json_t *field_variable(const char *name, const char *field_path)
{
    return json_make("{name: %s, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: %s}}}", name,
                     field_path);
}

json_t *identity_variable(const struct cluster *cluster, const char *name, const char *key)
{
    return json_make("{name: %s, valueFrom: {secretKeyRef: {name: %s, key: %s}}}", name,
                     textf("%s" IDENTITY_SUFFIX, cluster->name), key);
}

json_t *secret_volume(const char *name, const char *secret, json_t *items)
{
    return json_make("{name: %s, secret: {secretName: %s, defaultMode: %d, items: %p}}", name,
                     secret, 0440, items);
}

json_t *claim_volume(const char *name, const struct member *m)
{
    return json_make("{name: %s, persistentVolumeClaim: {claimName: %s}}", name, claim_name(m));
}

json_t *apart_from(json_t *labels)
{
    return json_make("{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: %p}}",
                     labels);
}

json_t *main_container_of(const json_t *pod)
{
    return json_array_get(json_at(pod, "spec", "containers"), 0);
}

void add_variables(json_t *pod, json_t *variables)
{
    json_object_update_missing_new(main_container_of(pod), json_make("{env: []}"));
    json_array_extend(json_at(main_container_of(pod), "env"), keep(variables));
}

void mount_read_only(json_t *pod, json_t *volume, const char *path)
{
    if (!volume)
        return;
    json_array_append_new(
        json_at(main_container_of(pod), "volumeMounts"),
        json_make("{name: %s, mountPath: %s, readOnly: true}", string_at(volume, "name"), path));
    json_array_append_new(json_at(pod, "spec", "volumes"), volume);
}

json_t *http_probe(const char *path, int port, bool tls, int period_seconds, int failures)
{
    return json_make("{httpGet: {path: %s, port: %d, scheme: %s}, periodSeconds: %d,"
                     " timeoutSeconds: 5, failureThreshold: %d}",
                     path, port, tls ? "HTTPS" : "HTTP", period_seconds, failures);
}

json_t *tcp_probe(int port, int period_seconds, int failures)
{
    return json_make(
        "{tcpSocket: {port: %d}, periodSeconds: %d, timeoutSeconds: 5, failureThreshold: %d}", port,
        period_seconds, failures);
}

json_t *container_resources(const struct component *c)
{
    const json_t *given = c->spec->resources;
    json_t *resources =
        json_make("{requests: {cpu: %s, memory: %s}, limits: {memory: %s}}", c->role->resources.cpu,
                  c->role->resources.memory, c->role->resources.memory_limit);
    json_auto_t *copy = json_deep_copy(given);
    json_object_update_recursive(resources, copy);

    /* A default gives way to what the user set, so that no request is above its limit. */
    each_field(name, limit, json_at(resources, "limits")) {
        json_t *request = json_at(resources, "requests", name);
        if (quantity_of(request) <= quantity_of(limit))
            continue;
        if (!json_at(given, "requests", name))
            json_put(resources, json_share(limit), "requests", name);
        else if (!json_at(given, "limits", name))
            json_put(resources, json_share(request), "limits", name);
    }
    return resources;
}

double memory_limit(const struct component *c)
{
    json_auto_t *resources = container_resources(c);
    return quantity_of(json_at(resources, "limits", "memory"));
}

static void harden_container(const struct component *c, json_t *container)
{
    const struct engine *engine = c->cluster->engine;
    json_object_update_missing_new(
        container,
        json_make("{name: %s, image: %s, resources: %p,"
                  " securityContext: {allowPrivilegeEscalation: false,"
                  "                   capabilities: {drop: [ALL]}, readOnlyRootFilesystem: %p}}",
                  engine->name, c->cluster->release.image, container_resources(c),
                  engine->read_only_root ? json_true() : NULL));
}

void harden_pod(const struct component *c, json_t *template)
{
    json_t *spec = json_at(template, "spec");
    struct namespace_ids ids = c->cluster->record->facts.namespace_ids;
    int user = ids.user ? ids.user : c->cluster->engine->user, group = ids.user ? ids.group : user;
    each_element(container, json_at(spec, "initContainers"))
        harden_container(c, container);
    each_element(container, json_at(spec, "containers"))
        harden_container(c, container);
    json_object_update_missing_new(
        spec, json_make("{automountServiceAccountToken: false, enableServiceLinks: false,"
                        " imagePullSecrets: %p,"
                        " securityContext: {runAsNonRoot: true, runAsUser: %d, runAsGroup: %d,"
                        "                   fsGroup: %d, fsGroupChangePolicy: OnRootMismatch,"
                        "                   seccompProfile: {type: RuntimeDefault}}}",
                        json_deep_copy(c->cluster->spec.image_pull_secrets), user, group, group));
}

static json_t *placement(const struct component *c)
{
    struct placement_spec rules = c->cluster->spec.placement;
    json_t *apart = apart_from(selector_of(c));
    json_t *hosts =
        rules.hosts == SPREAD_REQUIRED
            ? json_make("{requiredDuringSchedulingIgnoredDuringExecution: [%p]}", apart)
            : json_make(
                  "{preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, podAffinityTerm: %p}]}",
                  apart);
    bool needs_zones = rules.zones == SPREAD_REQUIRED;
    return json_make(
        "{affinity: {podAntiAffinity: %p},"
        " topologySpreadConstraints: [{topologyKey: topology.kubernetes.io/zone, maxSkew: 1,"
        "                              whenUnsatisfiable: %s, labelSelector: {matchLabels: %p}}]}",
        hosts, needs_zones ? "DoNotSchedule" : "ScheduleAnyway", selector_of(c));
}

static json_t *container_ports(const struct role *role)
{
    json_t *ports = json_array();
    for (const struct port *port = role->ports; port->name; port++)
        json_array_append_new(ports, json_make("{name: %s, containerPort: %d, protocol: TCP}",
                                               port->name, port->number));
    return ports;
}

static void add_defaults(const struct component *c, json_t *template)
{
    const struct role *role = c->role;
    json_t *spec = json_at(template, "spec"), *main = main_container_of(template);
    harden_pod(c, template);
    json_object_update_missing_new(spec, placement(c));
    json_object_update_missing_new(spec, json_make("{terminationGracePeriodSeconds: %d}",
                                                   role->grace_seconds ? role->grace_seconds : 30));
    json_object_update_missing_new(
        main, json_make("{args: [], ports: %p, volumeMounts: []}", container_ports(role)));
    if (role->data.name)
        json_array_insert_new(
            json_at(main, "volumeMounts"), 0,
            json_make("{name: %s, mountPath: %s}", role->data.name, role->data.path));
    flags_merge(c, json_at(main, "args"));

    json_auto_t *metadata = json_make("{metadata: {labels: %p, annotations: %p}}",
                                      json_deep_copy(c->cluster->spec.pod_labels),
                                      json_deep_copy(c->cluster->spec.pod_annotations));
    json_object_update_recursive(template, metadata);
}

/* The error is a path within the override, and a cause. */
static bool check_overridden(const struct component *c, const json_t *template, struct error *error)
{
    const json_t *containers = json_at(template, "spec", "containers");
    const char *main = c->cluster->engine->name;
    if (!json_find(containers, "name", main))
        return error_set(error, "spec.containers: must keep the container %s", main);
    each_element(container, containers)
        if (is_empty(string_at(container, "image")))
            return error_set(error,
                             "spec.containers: container %s has no image; the database's own "
                             "container is named %s",
                             string_at(container, "name"), main);
    return true;
}

static struct outcome build(struct pass *p, const struct component *c, const struct member *member,
                            millis born_unix, json_t **result)
{
    struct cluster *cluster = cluster_of(p);
    json_auto_t *base = NULL;
    TRY(c->role->pod(p, c, member, &base));
    add_defaults(c, base);

    const json_t *override = c->spec->pod_template;
    struct error error;
    json_auto_t *template =
        override ? strategic_merge(PATCH_POD_TEMPLATE, base, override, &error) : json_share(base);
    if (!template || !check_overridden(c, template, &error))
        return stalled(REASON_INVALID_SPEC, "spec.components.%s.podTemplate.%s", c->name,
                       error.text);
    json_auto_t *labels = json_make("{metadata: {labels: %p}}", standard_labels(cluster, c->name));
    json_object_update_recursive(template, labels);
    int safety = safety_revision_of(cluster);
    if (safety && cluster->revision >= safety) /* so that an older record cannot take it back */
        json_put(template, json_make("'%d'", safety), "metadata", "annotations",
                 ANNOTATION_REVISION);

    const char *references;
    TRY(digest_references(p, c, template, born_unix, &references));
    uint64_t hash = hash_text(json_digest(template), references);
    json_put(template, json_string(textf("%016" PRIx64, hash)), "metadata", "annotations",
             ANNOTATION_TEMPLATE);
    return give(result, json_share(template));
}

struct outcome build_pod_template(struct pass *p, const struct component *c,
                                  const struct member *member, json_t **template)
{
    return build(p, c, member, 0, template);
}

bool is_outdated_only_by_renewal(struct pass *p, const struct member *m)
{
    const struct component *c = m->component;
    json_auto_t *before = NULL;
    pass_note(
        p, build(p, c, c->role->workload == POD_GROUPS ? m : NULL, m->pod->created_unix, &before));
    return annotated_hash(before, ANNOTATION_TEMPLATE) == m->pod->template_hash;
}

json_t *scheduling_of(const struct component *c)
{
    static const char *const inherited[] = {
        "nodeSelector",      "tolerations",      "imagePullSecrets",
        "priorityClassName", "runtimeClassName", "serviceAccountName",
        "schedulerName",     "dnsConfig",        "securityContext",
    };
    const json_t *theirs = json_at(c->spec->pod_template, "spec");
    json_t *spec = json_object(), *nodes = json_at(theirs, "affinity", "nodeAffinity");
    for (size_t i = 0; i < ARRAY_LEN(inherited); i++)
        json_put(spec, json_deep_copy(json_at(theirs, inherited[i])), inherited[i]);
    if (nodes)
        json_put(spec, json_deep_copy(nodes), "affinity", "nodeAffinity");
    return spec;
}
