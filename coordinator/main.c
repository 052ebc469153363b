/* Connects the coordinator to the loop, the API server and ZeroMQ. It decides nothing. */
#include "coordinator/server.h"
#include "drover/metrics.h"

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

static void on_step(void *data)
{
    struct server *server = data;
    millis due_at = coordinator_step(server->coordinator, clock_now());
    millis owner_due_at = owner_client_step(server);
    timer_start_at(server->step, MIN(due_at, owner_due_at));
    keyring_create_if_absent(server);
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

static void destroy(void *data)
{
    struct server *server = data;
    channel_free(server->channel);
    budget_watch_free(server->rollouts.watch);
    for (int kind = 0; kind < RESOURCE_KINDS; kind++)
        kube_reader_free(server->resources[kind].reflector);
    kube_reader_free(server->keyring.reflector);
    kube_reader_free(server->leases.reflector);
    kube_client_free(server->fleet_client);
    kube_client_free(server->resource_client);
    coordinator_free(server->coordinator);
    timer_free(server->step);
    timer_free(server->relist);
    timer_free(server->keyring.retry);
    timer_free(server->rollouts.tick);
    json_decref(server->rollouts.unwritten);
    buffer_free(&server->leases.last);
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

    server->namespace = daemon->namespace;
    const struct coordinator_io io = { send_frame, lease_client_request, log_note, server };
    server->coordinator = coordinator_new(&io, daemon->identity, address, nonce_new());
    server->step = timer_new(on_step, server);
    server->fleet_client = kube_client_new(daemon->config);
    server->resource_client = kube_client_new(daemon->config);
    lease_client_start(server);
    owner_client_start(server, owner_namespace);
    keyring_start(server);
    resource_watch_start(server);
    rollout_controller_start(server, settle_percent);
    metrics_add_collector(fleet_metrics_collect, server);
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
    if (!server->leases.has_read)
        return "the Lease " LEASE_NAME " has not been read";
    if (!server->keyring.has_keys)
        return "the Secret " KEYS_SECRET " has not been read";
    if (!server->owner.ownership.has_read)
        return "the Lease " OWNER_LEASE " has not been read";
    return *server->owner.objection.text ? server->owner.objection.text : NULL;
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
