#include "coordinator/lease_client.h"

#include "drover/transport.h"

struct lease_client {
    struct kube_client *client;
    struct coordinator *coordinator;
    struct timer *step;
    char *collection, *path;
    struct kube_reader *reflector;

    struct kube_call *call;
    uint64_t id;
    enum lease_verb verb;
    struct buffer last; /* the Lease of the last answer, which the next write replaces */
    struct trouble read_trouble, write_trouble;
    bool has_read;
};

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
    struct lease_client *leases = data;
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
    coordinator_replied(leases->coordinator, clock_now(), &result);
    timer_start(leases->step, 0);
}

void lease_client_request(struct lease_client *leases, uint64_t id, enum lease_verb verb,
                          const struct lease *lease, const struct shard_map *map)
{
    static const char *const methods[] = {
        [LEASE_READ] = "GET", [LEASE_CREATE] = "POST", [LEASE_UPDATE] = "PUT"
    };
    auto_free char *body =
        lease ? lease_text(lease, map, buffer_span(&leases->last), clock_unix()) : NULL;
    const struct kube_request request = {
        .method = methods[verb],
        .path = verb == LEASE_CREATE ? leases->collection : leases->path,
        .body = body ? span_of(body) : (struct span){ 0 },
        .timeout = LEASE_TIMEOUT,
    };
    kube_cancel(leases->call);
    leases->id = id;
    leases->verb = verb;
    leases->call = kube_request(leases->client, &request, on_reply, leases);
}

static void on_event(void *data, const struct kube_event *event)
{
    struct lease_client *leases = data;
    if (coordinator_leads(leases->coordinator))
        return;
    struct lease lease;
    lease_parse(event->object, &lease);
    auto_free struct shard_map *map = lease_map(event->object);
    bool gone = event->type == KUBE_DELETED;
    coordinator_watched(leases->coordinator, clock_now(), gone ? NULL : &lease, gone ? NULL : map);
    timer_start(leases->step, 0);
}

struct lease_client *lease_client_new(struct kube_client *client, const char *namespace,
                                      struct coordinator *coordinator, struct timer *step)
{
    struct lease_client *leases = xmalloc(sizeof *leases);
    *leases = (struct lease_client){ client, coordinator, step, lease_collection_path(namespace),
                                     lease_path(namespace) };
    /* The election reads the Lease for itself, so the list is only where the watch starts. */
    static const struct kube_handler watcher = { .event = on_event };
    const struct kube_query query = { .path = leases->collection,
                                      .field_selector = "metadata.name=" LEASE_NAME };
    leases->reflector = kube_reflector_new(client, &query, &watcher, leases);
    return leases;
}

void lease_client_free(struct lease_client *leases)
{
    if (!leases)
        return;
    kube_cancel(leases->call);
    kube_reader_free(leases->reflector);
    buffer_free(&leases->last);
    free(leases->collection);
    free(leases->path);
    free(leases);
}

bool lease_client_has_read(const struct lease_client *leases)
{
    return leases->has_read;
}
