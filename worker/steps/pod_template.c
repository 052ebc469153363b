#include "worker/steps/pod_template.h"

#include <inttypes.h>

#include "drover/patch.h"
#include "worker/pipeline/record.h"
#include "worker/steps/claims.h"
#include "worker/steps/flags.h"
#include "worker/steps/steps.h"

json_t *field_variable(const char *name, const char *field_path)
{
    return json_make("{name: %s, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: %s}}}", name,
                     field_path);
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
    const json_t *given = json_at(c->spec, "resources");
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
    const json_t *ids = record_fact(c->cluster, FACT_NAMESPACE_IDS);
    int user = ids ? (int)integer_at(ids, "user") : c->cluster->engine->user;
    int group = ids ? (int)integer_at(ids, "group") : user;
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
                        json_deep_copy(json_at(c->cluster->spec, "imagePullSecrets")), user, group,
                        group));
}

static json_t *placement(const struct component *c)
{
    const json_t *rules = json_at(c->cluster->spec, "placement");
    json_t *apart = json_make(
        "{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: %p}}", selector_of(c));
    json_t *hosts =
        equal(string_at(rules, "hosts"), "Required")
            ? json_make("{requiredDuringSchedulingIgnoredDuringExecution: [%p]}", apart)
            : json_make(
                  "{preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, podAffinityTerm: %p}]}",
                  apart);
    bool needs_zones = equal(string_at(rules, "zones"), "Required");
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
    json_t *spec = json_at(template, "spec"),
           *main = json_array_get(json_at(spec, "containers"), 0);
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
                                      json_deep_copy(json_at(c->cluster->spec, "podLabels")),
                                      json_deep_copy(json_at(c->cluster->spec, "podAnnotations")));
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

json_t *build_pod_template(struct pass *p, const struct component *c, const struct member *member)
{
    json_auto_t *base = c->role->pod(p, c, member);
    if (!base)
        return NULL;
    add_defaults(c, base);

    const json_t *override = json_at(c->spec, "podTemplate");
    struct error error;
    json_auto_t *template =
        override ? strategic_merge(PATCH_POD_TEMPLATE, base, override, &error) : json_share(base);
    if (!template || !check_overridden(c, template, &error)) {
        pass_fail(p, REASON_INVALID, "spec.components.%s.podTemplate.%s", c->name, error.text);
        return NULL;
    }
    json_auto_t *labels =
        json_make("{metadata: {labels: %p}}", standard_labels(p->cluster, c->name));
    json_object_update_recursive(template, labels);
    int safety = safety_revision_of(p->cluster);
    if (safety && p->cluster->revision >= safety) /* so that an older record cannot take it back */
        json_put(template, json_make("'%d'", safety), "metadata", "annotations",
                 ANNOTATION_REVISION);

    const char *references;
    if (digest_references(p, c, template, &references) != STEP_DONE)
        return NULL;
    uint64_t hash = hash_text(json_digest(template), references);
    json_put(template, json_string(textf(p->cluster, "%016" PRIx64, hash)), "metadata",
             "annotations", ANNOTATION_TEMPLATE);
    return json_share(template);
}
