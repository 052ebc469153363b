#include "coordinator/server.h"

static void log_trouble(struct lease_client *leases, const struct http_reply *reply)
{
    /* The election expects these. Only a create finds nothing because its namespace is missing. */
    if (reply->status == 409 || (reply->status == 404 && leases->verb != LEASE_CREATE))
        return;
    if (leases->verb == LEASE_READ)
        trouble_log(&leases->read_trouble, "read the Lease " LEASE_NAME, "leases", reply);
    else
        trouble_log(&leases->write_trouble, "write the Lease " LEASE_NAME, "leases", reply);
}

static void on_reply(void *data, const struct http_reply *reply)
{
    struct server *server = data;
    struct lease_client *leases = &server->leases;
    leases->call = NULL;
    log_trouble(leases, reply);

    struct lease lease;
    lease_parse(reply->body, &lease);
    auto_free struct shard_map *map = lease_map(reply->body);
    struct lease_reply result = { leases->id, lease_outcome_of(reply->status), &lease, map };
    if (result.outcome == LEASE_OK || result.outcome == LEASE_ABSENT) {
        leases->has_read = true;
        buffer_free(&leases->last);
    }
    if (result.outcome == LEASE_OK)
        buffer_add(&leases->last, reply->body.data, reply->body.length);
    coordinator_replied(server->coordinator, clock_now(), &result);
    timer_start(server->step, 0);
}

void lease_client_request(void *data, uint64_t id, enum lease_verb verb, const struct lease *lease,
                          const struct shard_map *map)
{
    static const char *const methods[] = {
        [LEASE_READ] = "GET", [LEASE_CREATE] = "POST", [LEASE_UPDATE] = "PUT"
    };
    struct server *server = data;
    struct lease_client *leases = &server->leases;
    auto_free char *path =
        (verb == LEASE_CREATE ? lease_collection_path : lease_path)(server->namespace);
    auto_free char *body =
        lease ? lease_text(lease, map, buffer_span(&leases->last), clock_unix()) : NULL;
    const struct kube_request request = { methods[verb], path, .body = span_of(body),
                                          .timeout = LEASE_TIMEOUT };
    kube_cancel(leases->call);
    leases->id = id;
    leases->verb = verb;
    leases->call = kube_request(server->fleet_client, &request, on_reply, server);
}

static void on_event(void *data, const struct kube_event *event)
{
    struct server *server = data;
    if (coordinator_leads(server->coordinator))
        return;
    struct lease lease;
    lease_parse(event->object, &lease);
    auto_free struct shard_map *map = lease_map(event->object);
    bool gone = event->type == KUBE_DELETED;
    coordinator_watched(server->coordinator, clock_now(), gone ? NULL : &lease, gone ? NULL : map);
    timer_start(server->step, 0);
}

void lease_client_start(struct server *server)
{
    /* The election reads the Lease for itself, so the list is only where the watch starts. */
    static const struct kube_handler watcher = { .event = on_event };
    auto_free char *path = lease_collection_path(server->namespace);
    const struct kube_query query = { path, .field_selector = "metadata.name=" LEASE_NAME };
    server->leases.reflector = kube_reflector_new(server->fleet_client, &query, &watcher, server);
}
