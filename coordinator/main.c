/* Connects the coordinator to the loop, the API server and ZeroMQ. It decides nothing. */
#include "coordinator/fleet_metrics.h"
#include "coordinator/keyring.h"
#include "coordinator/lease_client.h"
#include "coordinator/listen_address.h"
#include "coordinator/owner_client.h"
#include "coordinator/resource_watch.h"
#include "coordinator/rollout_controller.h"
#include "drover/daemon.h"
#include "drover/metrics.h"
#include "drover/owner.h"

static const char *listen_flag, *advertise_flag;
static const char *owner_namespace = OWNER_NAMESPACE;
static int settle_percent = 100;

static const struct flag flags[] = {
    { "listen", 0, "HOST:PORT",
      "where workers connect (default: :7100 in a pod, else 127.0.0.1:7100)",
      .string = &listen_flag },
    { "advertise", 0, "HOST:PORT", "the address that workers are told (default: that of --listen)",
      .string = &advertise_flag },
    { "owner-namespace", 0, "NAMESPACE",
      "holds the Lease " OWNER_LEASE ", which keeps a second fleet off the clusters",
      .string = &owner_namespace },
    { "settle-percent", 0, "PERCENT", "scales the built-in budget's soak and deadline, for tests",
      .integer = &settle_percent, .max = 1000 },
    { 0 },
};

struct server {
    struct coordinator *coordinator;
    struct timer *step;
    struct channel *channel;
    char *ip;
    int port;

    /* Apart, so that no list of resources is ever in a renewal's way. */
    struct kube_client *fleet_client, *resource_client;
    struct lease_client *leases;
    struct owner_client *owner;
    struct keyring *keyring;
    struct resource_watch *resources;
    struct rollout_controller *rollouts;
    struct error why_not_ready;
};

static void on_step(void *data)
{
    struct server *server = data;
    millis due_at = coordinator_step(server->coordinator, clock_now());
    millis owner_due_at = owner_client_step(server->owner);
    timer_start_at(server->step, MIN(due_at, owner_due_at));
    keyring_set_leading(server->keyring, coordinator_leads(server->coordinator));
    if (coordinator_stopped(server->coordinator))
        daemon_stopped();
}

static void on_frame(void *data, uint64_t route, struct span frame)
{
    struct server *server = data;
    coordinator_received(server->coordinator, clock_now(), route, frame);
    timer_start(server->step, 0);
}

static void send_frame(void *data, uint64_t route, struct span frame)
{
    struct server *server = data;
    channel_send(server->channel, route, frame);
}

static void request_lease(void *data, uint64_t id, enum lease_verb verb, const struct lease *lease,
                          const struct shard_map *map)
{
    struct server *server = data;
    lease_client_request(server->leases, id, verb, lease, map);
}

static void on_keys_changed(void *data, const struct fleet_keys *keys)
{
    struct server *server = data;
    struct error error;
    if (!channel_listen(server->channel, server->ip, &server->port, keys, &error))
        daemon_fail(error.text);
}

static void on_founded(void *data)
{
    struct server *server = data;
    coordinator_founded(server->coordinator, clock_now());
    timer_start(server->step, 0);
}

static void collect(void *data)
{
    struct server *server = data;
    export_metrics(server->coordinator, channel_refusals(server->channel));
    rollout_controller_export(server->rollouts);
}

static void destroy(void *data)
{
    struct server *server = data;
    channel_free(server->channel);
    rollout_controller_free(server->rollouts);
    resource_watch_free(server->resources);
    keyring_free(server->keyring);
    owner_client_free(server->owner);
    lease_client_free(server->leases);
    kube_client_free(server->fleet_client);
    kube_client_free(server->resource_client);
    coordinator_free(server->coordinator);
    timer_free(server->step);
    free(server->ip);
    free(server);
}

static bool check_advertised(const char *address, struct error *error)
{
    auto_free char *host = NULL;
    int port;
    if (!split_host_port(address, &host, &port, error))
        return false;
    if (!*host || !port || strlen(address) >= ADDRESS_SIZE)
        return error_set(error, "\"%s\" is no address that a worker could connect to", address);
    return true;
}

/* Returns the address to advertise. */
static char *open_port(struct server *server, bool in_pod, struct error *error)
{
    if (advertise_flag && !check_advertised(advertise_flag, error)) {
        error_wrap(error, "--advertise");
        return NULL;
    }
    /* A busy port should fail now. Until the real keys are known, these admit nobody. */
    struct fleet_keys keys = keys_generate();
    const char *address = listen_flag ? listen_flag : in_pod ? ":7100" : "127.0.0.1:7100";
    if (!address_resolve(address, &server->ip, &server->port, error) ||
        !channel_listen(server->channel, server->ip, &server->port, &keys, error)) {
        error_wrap(error, "--listen");
        return NULL;
    }
    return advertise_flag ? xstrdup(advertise_flag)
                          : address_advertised(server->ip, server->port, error);
}

static void *start(const struct daemon *daemon, struct error *error)
{
    struct server *server = xcalloc(1, sizeof *server);
    server->channel = channel_new(on_frame, server);
    auto_free char *address = open_port(server, daemon->in_pod, error);
    if (!address) {
        destroy(server);
        return NULL;
    }

    static const struct keyring_handler keys_handler = { on_keys_changed, on_founded };
    const struct coordinator_io io = { send_frame, request_lease, log_note, server };
    server->coordinator = coordinator_new(&io, daemon->identity, address, nonce_new());
    server->step = timer_new(on_step, server);
    server->fleet_client = kube_client_new(daemon->config);
    server->resource_client = kube_client_new(daemon->config);
    server->leases = lease_client_new(server->fleet_client, daemon->namespace, server->coordinator,
                                      server->step);
    server->owner = owner_client_new(server->fleet_client, daemon->namespace, owner_namespace,
                                     server->coordinator, server->step);
    server->keyring = keyring_new(server->fleet_client, daemon->namespace, &keys_handler, server);
    server->resources = resource_watch_new(server->resource_client,
                                           coordinator_store(server->coordinator), server->step);
    server->rollouts =
        rollout_controller_new(server->resource_client, server->coordinator, settle_percent);
    metrics_add_collector(collect, server);
    timer_start(server->step, 0);
    return server;
}

static const char *not_ready(void *data)
{
    struct server *server = data;
    const char *kind = store_awaited_kind(coordinator_store(server->coordinator));
    if (kind) {
        error_set(&server->why_not_ready, "%s have not been listed", kind);
        return server->why_not_ready.text;
    }
    if (!lease_client_has_read(server->leases))
        return "the Lease " LEASE_NAME " has not been read";
    return keyring_has_keys(server->keyring) ? owner_client_objection(server->owner)
                                             : "the Secret " KEYS_SECRET " has not been read";
}

static void stop(void *data)
{
    struct server *server = data;
    coordinator_stop(server->coordinator);
    timer_start(server->step, 0);
}

int main(int argc, char **argv)
{
    static const struct daemon_program program = {
        .name = "drover-coordinator",
        .summary = "Holds the Lease, assigns shards, and streams each worker its resources.",
        .flags = flags,
        .start = start,
        .not_ready = not_ready,
        .stop = stop,
        .destroy = destroy,
    };
    return daemon_main(&program, argc, argv);
}
