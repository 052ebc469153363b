/*
 * Finds dead connections. curl sends no HTTP/2 PING and goes on using a connection that has
 * swallowed a request, and TCP keepalives are answered by whatever sits in between. So:
 *
 *   - A pool with open calls that hears nothing is pinged. With no answer, it is reset.
 *   - One that let a request time out in silence is retired: new calls take a new pool at once,
 *     and its watches live on unless the ping fails too. A slow server thus costs no relist.
 */
#include "common/kube/client.h"

#include <utlist.h>

#include "drover/loop.h"

#define MOST_WATCHES 50
#define TICK SECONDS
#define FREEZE (3 * SECONDS)       /* a tick this late means that the process stood still */
#define TELLING_WAIT (SECONDS / 2) /* a shorter timeout says nothing about the connection */

struct pool {
    struct kube_client *client;
    struct http_client *http;
    int requests, streams;
    millis asking_since; /* with a plain request open */
    millis opened_at;    /* the first stream since anything was heard */
    struct http_call *ping;
    millis pinged_at;
    bool retired;
    struct pool *next;
};

static void add_pool(struct kube_client *client)
{
    struct pool *pool = xmalloc(sizeof(*pool));
    *pool = (struct pool){ .client = client,
                           .http = http_client_new(client->config->user_agent, true) };
    LL_PREPEND(client->pools, pool);
}

static void drop_pool(struct pool **link)
{
    struct pool *pool = *link;
    *link = pool->next;
    if (pool->retired)
        http_client_reset(pool->http, "retired");
    http_client_free(pool->http);
    free(pool);
}

static void on_ping(void *data, const struct http_reply *reply)
{
    struct pool *pool = data;
    struct kube_config *config = pool->client->config;
    pool->ping = NULL;
    if (reply->outcome != HTTP_TIMED_OUT) {
        pool_judge(pool, pool->pinged_at, reply);
    } else if (http_client_heard_at(pool->http) < pool->pinged_at) {
        http_client_reset(pool->http, "the connection went silent");
        if (config->answered_at < pool->pinged_at)
            server_lost(config, "it went silent");
    }
}

static void ping(struct pool *pool)
{
    const struct kube_config *config = pool->client->config;
    /* Anyone may ask this, and it skips the server's queues. */
    auto_free char *url = format("%s/livez?exclude=etcd", config->base_url);
    struct http_request request = { .url = url, .timeout = config->patience.ping };
    config_address(config, &request);
    pool->pinged_at = clock_now();
    pool->ping = http_send(pool->http, &request, on_ping, pool);
}

static millis quiet_since(const struct pool *pool)
{
    return MAX(http_client_heard_at(pool->http), pool->pinged_at);
}

/* A stream may rightly fall silent, but its headers are due as soon as any reply is. */
static bool is_too_quiet(const struct pool *pool, millis now)
{
    const struct patience *patience = &pool->client->config->patience;
    millis heard = quiet_since(pool);
    millis stream_quiet = pool->opened_at > heard ? patience->request_quiet : patience->watch_quiet;
    return (pool->requests && now - MAX(heard, pool->asking_since) >= patience->request_quiet) ||
           (pool->streams && now - MAX(heard, pool->opened_at) >= stream_quiet);
}

static void on_tick(void *data)
{
    struct kube_client *client = data;
    millis now = clock_now();
    if (now - client->tick_due >= FREEZE)
        client->thawed_at = now;
    client->tick_due = NEVER;
    for (struct pool **link = &client->pools, *pool; (pool = *link);) {
        bool busy = pool->requests || pool->streams;
        if (busy)
            client->tick_due = now + TICK;
        if (!busy && pool->retired) {
            drop_pool(link);
            continue;
        }
        if (!pool->ping && is_too_quiet(pool, now))
            ping(pool);
        link = &pool->next;
    }
    timer_start_at(client->watchdog, client->tick_due);
}

bool client_slept_since(const struct kube_client *client, millis since)
{
    millis now = clock_now();
    if (now - client->tick_due >= FREEZE) /* sockets are served before the tick */
        return since - client->tick_due < FREEZE;
    return since < client->thawed_at && now - client->thawed_at < FREEZE;
}

void pools_open(struct kube_client *client)
{
    client->watchdog = timer_new(on_tick, client);
    client->tick_due = NEVER;
}

void pools_close(struct kube_client *client)
{
    while (client->pools)
        drop_pool(&client->pools);
    timer_free(client->watchdog);
}

struct pool *pool_enter(struct kube_client *client, bool streaming)
{
    /* Past a connection's limit of streams, curl opens a connection for each further call. */
    if (client->pools && client->pools->streams >= MOST_WATCHES)
        client->pools->retired = true;
    if (!client->pools || client->pools->retired)
        add_pool(client);
    struct pool *pool = client->pools;
    millis now = clock_now();
    if (streaming && pool->opened_at <= quiet_since(pool))
        pool->opened_at = now;
    if (!pool->requests)
        pool->asking_since = now;
    ++*(streaming ? &pool->streams : &pool->requests);
    if (client->tick_due == NEVER)
        timer_start_at(client->watchdog, client->tick_due = now + TICK);
    return pool;
}

void pool_leave(struct pool *pool, bool streaming)
{
    --*(streaming ? &pool->streams : &pool->requests);
}

struct http_client *pool_http(const struct pool *pool)
{
    return pool->http;
}

void pool_judge(struct pool *pool, millis began, const struct http_reply *reply)
{
    struct kube_client *client = pool->client;
    millis heard = http_client_heard_at(pool->http);
    if (reply->outcome == HTTP_ANSWERED) {
        server_answered(client->config, heard);
    } else if (reply->outcome == HTTP_NO_CONNECTION || reply->outcome == HTTP_TLS_FAILED) {
        server_lost(client->config, reply->error);
    } else if (reply->outcome == HTTP_TIMED_OUT && heard <= began &&
               clock_now() - began >= TELLING_WAIT && !client_slept_since(client, began)) {
        pool->retired = true;
        if (!reply->sent && client->config->answered_at < began)
            server_lost(client->config, "connecting timed out");
    }
}
