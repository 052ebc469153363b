/* The YTsaurus operator's Ytsaurus. */
#include "cli/import/conversion.h"

static const struct {
    const char *key, *role;
    const char *location; /* the type of the one that holds its data */
    bool optional;        /* without the key, it has no pods */
} groups[] = {
    { "primaryMasters", "master", "MasterChangelogs" },
    { "discovery", "discovery" },
    { "dataNodes", "data-node", "ChunkStore" },
    { "httpProxies", "http-proxy" },
    { "rpcProxies", "rpc-proxy", .optional = true },
    { "schedulers", "scheduler", .optional = true },
    { "controllerAgents", "controller-agent", .optional = true },
    { "execNodes", "exec-node", .optional = true },
    { "tabletNodes", "tablet-node", .optional = true },
};

/* The template of the claim that is mounted nearest above that location. */
static json_t *claim_under(const json_t *from, const char *location)
{
    const char *path =
        string_at(json_find(json_at(from, "locations"), "locationType", location), "path");
    const char *volume = NULL;
    size_t nearest = 0;
    each_element(mount, json_at(from, "volumeMounts")) {
        const char *at = string_at(mount, "mountPath");
        if (at && starts_with(path, at) && strlen(at) > nearest) {
            nearest = strlen(at);
            volume = string_at(mount, "name");
        }
    }
    each_element(claim, volume ? json_at(from, "volumeClaimTemplates") : NULL)
        if (equal(string_at(claim, "metadata", "name"), volume))
            return claim;
    return NULL;
}

static void convert_group(struct conversion *c, json_t *from, const char *location,
                          json_t *component)
{
    give(take(from, "instanceCount"), component, "replicas");
    give(take(from, "minReadyInstanceCount"), component, "minReady");
    carry_quantities(json_at(from, "resources"), component);
    carry_scheduling(c, from, component);
    give(take(from, "podLabels"), component, "podTemplate", "metadata", "labels");
    give(take(from, "podAnnotations"), component, "podTemplate", "metadata", "annotations");
    if (json_at(from, "serviceType") && !json_at(c->to, "service")) {
        give(take(from, "serviceType"), c->to, "service", "type");
        note(c, "spec.service.type applies to the Services of all proxies");
    }
    take_if(from, "serviceType", json_share(json_at(c->to, "service", "type")));

    json_t *claim = location ? claim_under(from, location) : NULL;
    take(claim, "metadata", "name");
    carry_claim(json_at(claim, "spec"), component);
    each_element(other, json_at(from, "volumeClaimTemplates"))
        if (other != claim)
            leave_item(c, other_all, other_index,
                       "a server has one disk at most; make that one larger");
    expect(c, from, "cellTag", json_integer(1), "the new cluster's cell has the tag 1");
    expect(c, from, "role", json_string("default"),
           "every proxy has the role default, and serves every client");
    leave(c, from, "loggers", "logs go to standard error; settings.config can change that");
    leave(c, from, "locations", "Drover lays out the paths");
    leave(c, from, "volumeMounts", "Drover lays out the paths");
    leave(c, from, "transport", "Drover issues the certificates");
}

static void convert_pools(struct conversion *c, json_t *pools, const char *role,
                          const char *location)
{
    each_element(pool, pools) {
        const char *own = text_or(string_at(pool, "name"), textf("%zu", pool_index + 1));
        const char *name = pool_index ? textf("%s-%s", role, own) : role;
        if (json_at(c->to, "components", name))
            continue; /* a namesake stays behind, and is reported */
        take(pool, "name");
        convert_group(c, pool, location, component_in(c, name, role));
    }
}

static void convert_replication(struct conversion *c)
{
    json_int_t nodes = 0;
    each_field(name, component, json_at(c->to, "components"))
        if (equal(name, "data-node") || equal(string_at(component, "role"), "data-node"))
            nodes += MIN(MAX(integer_at(component, "replicas"), 0), 3);
    if (take_if(c->from, "ephemeralCluster", json_true()))
        nodes = 1;
    take_if(c->from, "ephemeralCluster", json_false());
    if (nodes == 1 || nodes == 2) {
        json_put(c->to, json_integer(nodes), "ytsaurus", "replicationFactor");
        note(c, "replicationFactor is %d, since the source is ephemeral or has few data nodes",
             (int)nodes);
    }
}

static void convert_ytsaurus(struct conversion *c)
{
    json_t *from = c->from;
    carry_image(c, take(from, "coreImage"));
    give(take(from, "imagePullSecrets"), c->to, "imagePullSecrets");
    give(take(from, "extraPodLabels"), c->to, "podLabels");
    give(take(from, "extraPodAnnotations"), c->to, "podAnnotations");
    for (size_t i = 0; i < ARRAY_LEN(groups); i++) {
        json_t *group = json_at(from, groups[i].key);
        const char *role = groups[i].role;
        if (json_is_object(group))
            convert_group(c, group, groups[i].location, component_in(c, role, role));
        else if (json_array_size(group))
            convert_pools(c, group, role, groups[i].location);
        else if (groups[i].optional)
            json_put(component_in(c, role, role), json_integer(0), "replicas");
    }
    convert_replication(c);
    take_if(from, "useIpv4", json_true());
    expect(c, from, "useIpv6", json_false(), "Drover's servers use IPv4 alone");
    leave(c, from, "secondaryMasters", "Drover runs one master cell, which holds all metadata");
    leave(c, from, "caBundle", "Drover issues the certificates");
    leave(c, from, "nativeTransport",
          "Drover issues the certificates, and requires them on the bus");
    leave(c, from, "adminCredentials", "Drover makes a token, in the Secret <name>-client");
    leave(c, from, "configOverrides", "move its entries to each component's settings.config");
    note(c, "the cluster has TLS under a new CA; clients need its Secret <name>-client");
}

const struct source ytsaurus_source = { "cluster.ytsaurus.tech", "Ytsaurus", "ytsaurus",
                                        convert_ytsaurus };
