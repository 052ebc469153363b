/* Services, and the other small children of a component. */
#include "worker/steps/steps.h"

json_t *selector_of(const struct component *c)
{
    return json_make("{" LABEL_CLUSTER ": %s, " LABEL_COMPONENT ": %s}", c->cluster->name, c->name);
}

static json_t *service_ports(const struct role *role, bool for_clients)
{
    json_t *ports = json_array();
    for (const struct port *port = role->ports; port->name; port++)
        if (port->for_clients || !for_clients)
            json_array_append_new(ports,
                                  json_make("{name: %s, port: %d, targetPort: %d, protocol: TCP}",
                                            port->name, port->number, port->number));
    return ports;
}

static json_t *build_peer_service(struct pass *p, const struct wanted *wanted)
{
    /* Members find each other by name before any of them can be Ready. */
    return json_make(
        "{spec: {clusterIP: None, publishNotReadyAddresses: true, selector: %p, ports: %p}}",
        selector_of(wanted->component), service_ports(wanted->component->role, false));
}

enum verdict step_peer_service(struct pass *p, const struct component *c)
{
    return pass_ensure(
        p, &(struct wanted){ KIND_SERVICE, peer_service_name(c), c, .build = build_peer_service });
}

static json_t *build_client_service(struct pass *p, const struct wanted *wanted)
{
    const struct component *c = wanted->component;
    const json_t *options = c->role->internal_service ? NULL : json_at(p->cluster->spec, "service");
    const char *type = string_at(options, "type");
    return json_make("{metadata: {annotations: %p}, spec: {type: %s, selector: %p, ports: %p}}",
                     json_deep_copy(json_at(options, "annotations")), type ? type : "ClusterIP",
                     selector_of(c), service_ports(c->role, true));
}

enum verdict step_client_service(struct pass *p, const struct component *c)
{
    return pass_ensure(p, &(struct wanted){ KIND_SERVICE, client_service_name(c), c,
                                            .build = build_client_service });
}

static json_t *build_config_map(struct pass *p, const struct wanted *wanted)
{
    json_t *data = wanted->component->role->config(p, wanted->component);
    return data ? json_make("{data: %p}", data) : NULL;
}

enum verdict step_config_map(struct pass *p, const struct component *c)
{
    return pass_ensure(
        p, &(struct wanted){ KIND_CONFIG_MAP, c->full_name, c, .build = build_config_map });
}

static json_t *build_disruption_budget(struct pass *p, const struct wanted *wanted)
{
    const struct component *c = wanted->component;
    /* Kubernetes cannot work out maxUnavailable for pods that no scalable controller owns. */
    bool is_bare = c->role->workload == POD_GROUPS;
    return json_make("{spec: {%s: %d, selector: {matchLabels: %p}}}",
                     is_bare ? "minAvailable" : "maxUnavailable", is_bare ? c->member_count - 1 : 1,
                     selector_of(c));
}

enum verdict step_disruption_budget(struct pass *p, const struct component *c)
{
    if (c->member_count < 2)
        return STEP_DONE; /* a lone pod's budget would allow everything, or block every drain */
    return pass_ensure(p, &(struct wanted){ KIND_DISRUPTION_BUDGET, c->full_name, c,
                                            .build = build_disruption_budget });
}
