/* Process groups: their names and addresses, what is recorded of them, and their own Services. */
#include "worker/engines/foundationdb/foundationdb.h"

#define LABEL_MEMBER "drover.dev/member"

struct fdb_layout fdb_wanted_layout(const struct component *c)
{
    const json_t *settings = c->cluster->settings, *rules = json_at(c->cluster->spec, "placement");
    json_int_t servers = c->role == &fdb_storage ? integer_at(settings, "storageServersPerPod")
                         : c->role == &fdb_log   ? integer_at(settings, "logServersPerPod")
                                                 : 1;
    /* Copies go to distinct zones, so a zone can only be what the scheduler must keep apart. */
    return (struct fdb_layout){
        .servers = (int)MAX(servers, 1),
        .has_service = equal(string_at(settings, "publicIPSource"), "service"),
        .domain = equal(string_at(rules, "zones"), "Required")   ? "zone"
                  : equal(string_at(rules, "hosts"), "Required") ? "node"
                                                                 : "pod",
    };
}

struct fdb_layout fdb_layout_of(const struct member *m)
{
    const json_t *recorded = json_at(m->record, "layout");
    if (!recorded)
        return fdb_wanted_layout(m->component);
    return (struct fdb_layout){
        .servers = (int)integer_at(recorded, "servers"),
        .has_service = true_at(recorded, "service"),
        .domain = string_at(recorded, "domain"),
    };
}

const char *fdb_why_obsolete(const struct member *m)
{
    struct fdb_layout has = fdb_layout_of(m), wanted = fdb_wanted_layout(m->component);
    if (has.servers != wanted.servers)
        return "the number of servers per pod has changed";
    if (has.has_service != wanted.has_service)
        return "publicIPSource has changed";
    return equal(has.domain, wanted.domain) ? NULL : "what counts as its zone has changed";
}

const char *fdb_group_id(const struct member *m)
{
    return textf("%s-%d", m->component->name, m->ordinal);
}

const char *fdb_host(const struct member *m)
{
    const struct cluster *cluster = m->component->cluster;
    if (!fdb_layout_of(m).has_service)
        return member_host(m);
    return textf("%s.%s.svc.%s", m->name, cluster->namespace, cluster->domain);
}

int fdb_port(const struct cluster *cluster, int server)
{
    return (cluster->tls == TLS_DISABLED ? 4499 : 4498) + 2 * server;
}

const char *fdb_address(const struct member *m)
{
    const struct cluster *cluster = m->component->cluster;
    return textf("%s:%d%s", fdb_host(m), fdb_port(cluster, 1),
                 cluster->tls == TLS_DISABLED ? "" : ":tls");
}

json_t *fdb_group_labels(const struct member *m)
{
    return json_make("{" LABEL_MEMBER ": %s}", m->name);
}

static bool any_pod_has_started(const struct cluster *cluster)
{
    each_component(c, cluster)
        each_member(m, c)
            if (m->pod && m->pod->pod.phase != POD_PENDING)
                return true;
    return false;
}

/* The database rewrites the cluster file when coordinators change; new pods need its latest. */
static const char *latest_cluster_file(const struct pass *p, bool is_blank)
{
    const char *reported = string_at(p->health.facts, "connection"),
               *recorded = fdb_cluster_file(cluster_of(p));
    if (reported && p->health.availability == AVAILABLE)
        return reported;
    return recorded && !is_blank ? recorded : fdb_first_cluster_file(cluster_of(p));
}

/* Fixes each group's layout, and the cluster file, before a pod depends on either. */
struct outcome fdb_step_record(struct pass *p, const struct component *none)
{
    struct cluster *cluster = cluster_of(p);
    /* Until a server has run, a corrected spec simply takes effect. */
    bool is_blank = !cluster->initialised && !json_at(cluster->record, "facts", "started");
    bool has_started = is_blank && any_pod_has_started(cluster), changed = has_started;
    if (has_started)
        json_put(cluster->record, json_true(), "facts", "started");
    is_blank &= !has_started;

    each_component(c, cluster) {
        each_member(m, c) {
            if (json_at(m->record, "layout") && !(is_blank && fdb_why_obsolete(m)))
                continue;
            struct fdb_layout layout = fdb_wanted_layout(c);
            json_put(m->record,
                     json_make("{servers: %d, service: %p, domain: %s}", layout.servers,
                               layout.has_service ? json_true() : NULL, layout.domain),
                     "layout");
            changed = true;
        }
    }
    const char *file = latest_cluster_file(p, is_blank);
    if (!equal(file, fdb_cluster_file(cluster)))
        return record_set_fact(p, FDB_CLUSTER_FILE_FACT, json_string(file));
    return changed ? record_save(p) : DONE;
}

static json_t *build_service(struct pass *p, const struct wanted *wanted)
{
    json_t *ports = json_array(), *selector = selector_of(wanted->component);
    json_object_update_new(selector, fdb_group_labels(wanted->member));
    for (int server = 1; server <= fdb_layout_of(wanted->member).servers; server++) {
        int port = fdb_port(cluster_of(p), server);
        json_array_append_new(
            ports,
            json_make("{name: server-%d, port: %d, targetPort: %d, protocol: TCP, appProtocol: %s}",
                      server, port, port, cluster_of(p)->tls == TLS_DISABLED ? "tcp" : "tls"));
    }
    return json_make(
        "{spec: {type: ClusterIP, publishNotReadyAddresses: true, selector: %p, ports: %p}}",
        selector, ports);
}

/* A Service outlasts hibernation, so that its group keeps its address. */
struct outcome fdb_step_services(struct pass *p, const struct component *c)
{
    each_member(m, c)
        if (fdb_layout_of(m).has_service && m->state != MEMBER_DRAINED)
            TRY(pass_ensure(
                p, &(struct wanted){ KIND_SERVICE, m->name, c, m, .build = build_service }));
    return DONE;
}
