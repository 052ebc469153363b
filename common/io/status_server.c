#include "common/io/status_server.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>

#include "drover/daemon.h"
#include "drover/loop.h"
#include "drover/metrics.h"

#define MAX_CONNECTIONS 128U
#define IDLE_SECONDS 10U

static struct {
    struct MHD_Daemon *daemon;
    struct poller *poller;
    struct timer *timer;
    not_ready_fn *not_ready;
} server;

static unsigned compose(const char *path, struct buffer *body)
{
    if (equal(path, "/metrics")) {
        metrics_write(body);
        return MHD_HTTP_OK;
    }
    if (!equal(path, "/healthz") && !equal(path, "/readyz")) {
        buffer_add_text(body, "try /healthz, /readyz or /metrics\n");
        return MHD_HTTP_NOT_FOUND;
    }
    const char *reason = equal(path, "/readyz") ? server.not_ready() : NULL;
    buffer_printf(body, "%s\n", reason ? reason : "ok");
    return reason ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK;
}

static enum MHD_Result answer(void *unused, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **request_state)
{
    auto_buffer body = { 0 };
    unsigned status = MHD_HTTP_METHOD_NOT_ALLOWED;
    if (equal(method, "GET") || equal(method, "HEAD"))
        status = compose(path, &body);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body.length, body.data, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, "Content-Type",
                            equal(path, "/metrics") ? "text/plain; version=0.0.4; charset=utf-8"
                                                    : "text/plain; charset=utf-8");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static void serve(void *unused)
{
    /* After reaching its connection limit, the library listens again only in a further run. */
    MHD_run(server.daemon);
    MHD_run(server.daemon);
    MHD_UNSIGNED_LONG_LONG delay;
    bool has_deadline = MHD_get_timeout(server.daemon, &delay) == MHD_YES;
    timer_start(server.timer, has_deadline ? (millis)delay : NEVER);
}

static void on_ready(void *unused, int events)
{
    serve(NULL);
}

static bool listen_on(const char *host, int port, struct error *error)
{
    auto_free char *service = format("%d", port);
    struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *found;
    int failure = getaddrinfo(host, service, &hints, &found);
    if (failure)
        return error_set(error, "%s", gai_strerror(failure));
    for (const struct addrinfo *one = found; one && !server.daemon; one = one->ai_next) {
        unsigned flags = MHD_USE_EPOLL | (one->ai_family == AF_INET6 ? MHD_USE_DUAL_STACK : 0);
        server.daemon =
            MHD_start_daemon(flags, 0, NULL, NULL, answer, NULL, MHD_OPTION_SOCK_ADDR, one->ai_addr,
                             MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
                             MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
        if (!server.daemon)
            error_set(error, "%s", strerror(errno));
    }
    freeaddrinfo(found);
    return server.daemon;
}

bool status_server_start(const char *address, not_ready_fn *not_ready, int *port,
                         struct error *error)
{
    auto_free char *host = NULL;
    if (!split_host_port(address, &host, port, error))
        return false;
    /* The second try is for a machine without IPv6. */
    if (!listen_on(*host ? host : "::", *port, error) &&
        (*host || !listen_on("0.0.0.0", *port, error)))
        return error_wrap(error, "listen on %s", address);
    *port = MHD_get_daemon_info(server.daemon, MHD_DAEMON_INFO_BIND_PORT)->port;
    int events_fd = MHD_get_daemon_info(server.daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    server.not_ready = not_ready;
    server.poller = poller_new(events_fd, POLLER_READ, on_ready, NULL);
    server.timer = timer_new(serve, NULL);
    timer_start(server.timer, 0);
    return true;
}

void status_server_stop(void)
{
    poller_free(TAKE(server.poller));
    timer_free(TAKE(server.timer));
    MHD_stop_daemon(TAKE(server.daemon));
}
