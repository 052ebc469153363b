/* Cockroach Labs' CrdbCluster, v1alpha1. */
#include "cli/import/conversion.h"

static void convert_image(struct conversion *c, json_t *node)
{
    json_t *image = json_at(c->from, "image");
    const json_t *version = take(c->from, "cockroachDBVersion");
    const char *text = json_string_value(version);
    give(text && *text == 'v' ? keep(json_string(text + 1)) : version, c->to, "version");
    carry_image(c, take(image, "name"));
    take_if(image, "pullPolicy", json_string("IfNotPresent"));
    give_container(c, take(image, "pullPolicy"), node, "imagePullPolicy");
    const json_t *secret = take(image, "pullSecret");
    if (secret)
        json_put(c->to, json_make("[{name: %p}]", json_share(secret)), "imagePullSecrets");
}

static void convert_tls(struct conversion *c)
{
    const char *own = "Drover issues its own; tls.mode Provided needs other host names";
    leave(c, c->from, "nodeTLSSecret", own);
    leave(c, c->from, "clientTLSSecret", own);
    if (take_if(c->from, "tlsEnabled", json_false())) {
        json_put(c->to, json_string("Disabled"), "tls", "mode");
        return;
    }
    take_if(c->from, "tlsEnabled", json_true());
    note(c, "the cluster has TLS under a new CA; clients need its Secret <name>-client");
}

static void convert_arguments(struct conversion *c, json_t *words, json_t *node)
{
    static const char flag[] = "--locality=";
    for (size_t i = 0; i < json_array_size(words) && !json_at(node, "settings"); i++) {
        const char *word = json_string_value(json_array_get(words, i));
        if (starts_with(word, flag) && !contains(word, "$")) {
            json_put(node, json_string(word + strlen(flag)), "settings", "locality");
            json_array_set_new(words, i, json_null());
        }
    }
    carry_flags(c, words, true, "node", node);
}

static void convert_cockroach(struct conversion *c)
{
    json_t *from = c->from, *node = component_in(c, "node", "node");
    give(take(from, "nodes"), node, "replicas");
    convert_image(c, node);
    convert_tls(c);

    json_t *store = json_at(from, "dataStore");
    carry_claim(json_at(store, "pvc", "spec"), node);
    take_if(json_at(store, "pvc", "source"), "claimName", json_string(""));
    take(store, "supportsAutoResize"); /* Drover asks the storage class */
    carry_quantities(json_at(from, "resources"), node);
    carry_scheduling(c, from, node);

    give(as_text(take(from, "cache")), node, "flags", "cache");
    give(as_text(take(from, "maxSQLMemory")), node, "flags", "max-sql-memory");
    convert_arguments(c, json_at(from, "additionalArgs"), node);
    give_container(c, take(from, "podEnvVariables"), node, "env");
    give(take(from, "terminationGracePeriodSecs"), node, "podTemplate", "spec",
         "terminationGracePeriodSeconds");
    give(take(from, "additionalLabels"), c->to, "podLabels");
    give(take(from, "additionalAnnotations"), c->to, "podAnnotations");
    if (json_at(c->to, "podLabels") || json_at(c->to, "podAnnotations"))
        note(c, "additional labels and annotations go on the pods alone");

    expect(c, from, "grpcPort", json_integer(26258), "nodes use port 26258");
    expect(c, from, "sqlPort", json_integer(26257), "clients must use port 26257");
    expect(c, from, "httpPort", json_integer(8080), "the console is on port 8080");
    expect(c, from, "maxUnavailable", json_integer(1), "Drover lets one node be down at a time");
    leave(c, store, "hostPath", "each node gets a claim; set storage.size and storage.className");
    leave(c, from, "ingress", "Drover makes no Ingress; point yours at the Service <name>");
    leave(c, from, "logConfigMap",
          "mount it in podTemplate, and name it in the flag log-config-file");
}

const struct source cockroach_source = { "crdb.cockroachlabs.com", "CrdbCluster", "cockroachdb",
                                         convert_cockroach };
