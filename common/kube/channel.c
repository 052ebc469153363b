/*
 * Finds dead connections. curl sends no HTTP/2 PING and goes on using a connection that has
 * swallowed a request, and TCP keepalives are answered by whatever sits in between. So:
 *
 *   - A channel with open calls that hears nothing is pinged. With no answer, it is reset.
 *   - One that let a request time out in silence is retired: new calls take a new channel at once,
 *     and its watches live on unless the ping fails too. A slow server thus costs no relist.
 */
#include "common/kube/client.h"

#include <utlist.h>

#include "drover/loop.h"

#define MOST_WATCHES 50
#define TICK SECONDS
#define FREEZE (3 * SECONDS)       /* a tick this late means that the process stood still */
#define TELLING_WAIT (SECONDS / 2) /* a shorter timeout says nothing about the connection */

struct channel {
    struct kube_client *client;
    struct http_client *http;
    int requests, streams;
    millis asking_since; /* with a plain request open */
    millis opened_at;    /* the first stream since anything was heard */
    struct http_call *ping;
    millis pinged_at;
    bool retired;
    struct channel *next;
};

static void add_channel(struct kube_client *client)
{
    struct http_options options = { .user_agent = client->config->user_agent, .http2 = true };
    struct channel *channel = xmalloc(sizeof(*channel));
    *channel = (struct channel){ .client = client, .http = http_client_new(&options) };
    LL_PREPEND(client->channels, channel);
}

static void drop_channel(struct channel **link)
{
    struct channel *channel = *link;
    *link = channel->next;
    if (channel->retired)
        http_client_reset(channel->http, "retired");
    http_client_free(channel->http);
    free(channel);
}

static void on_ping(void *data, const struct http_reply *reply)
{
    struct channel *channel = data;
    struct kube_config *config = channel->client->config;
    channel->ping = NULL;
    if (reply->outcome != HTTP_TIMED_OUT) {
        channel_judge(channel, channel->pinged_at, reply);
    } else if (http_client_heard_at(channel->http) < channel->pinged_at) {
        http_client_reset(channel->http, "the connection went silent");
        if (config->answered_at < channel->pinged_at)
            server_lost(config, "it went silent");
    }
}

static void ping(struct channel *channel)
{
    const struct kube_config *config = channel->client->config;
    /* Anyone may ask this, and it skips the server's queues. */
    auto_free char *url = format("%s/livez?exclude=etcd", config->base_url);
    struct http_request request = { .url = url, .timeout = config->patience.ping };
    config_address(config, &request);
    channel->pinged_at = clock_now();
    channel->ping = http_send(channel->http, &request, on_ping, channel);
}

static millis quiet_since(const struct channel *channel)
{
    return MAX(http_client_heard_at(channel->http), channel->pinged_at);
}

/* A stream may rightly fall silent, but its headers are due as soon as any reply is. */
static bool is_too_quiet(const struct channel *channel, millis now)
{
    const struct patience *patience = &channel->client->config->patience;
    millis heard = quiet_since(channel);
    millis stream_quiet =
        channel->opened_at > heard ? patience->request_quiet : patience->watch_quiet;
    return (channel->requests &&
            now - MAX(heard, channel->asking_since) >= patience->request_quiet) ||
           (channel->streams && now - MAX(heard, channel->opened_at) >= stream_quiet);
}

static void on_tick(void *data)
{
    struct kube_client *client = data;
    millis now = clock_now();
    if (now - client->tick_due >= FREEZE)
        client->thawed_at = now;
    client->tick_due = NEVER;
    for (struct channel **link = &client->channels, *channel; (channel = *link);) {
        bool busy = channel->requests || channel->streams;
        if (busy)
            client->tick_due = now + TICK;
        if (!busy && channel->retired) {
            drop_channel(link);
            continue;
        }
        if (!channel->ping && is_too_quiet(channel, now))
            ping(channel);
        link = &channel->next;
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

void channels_open(struct kube_client *client)
{
    client->watchdog = timer_new(on_tick, client);
    client->tick_due = NEVER;
}

void channels_close(struct kube_client *client)
{
    while (client->channels)
        drop_channel(&client->channels);
    timer_free(client->watchdog);
}

struct channel *channel_enter(struct kube_client *client, bool streaming)
{
    /* Past a connection's limit of streams, curl opens a connection for each further call. */
    if (client->channels && client->channels->streams >= MOST_WATCHES)
        client->channels->retired = true;
    if (!client->channels || client->channels->retired)
        add_channel(client);
    struct channel *channel = client->channels;
    millis now = clock_now();
    if (streaming && channel->opened_at <= quiet_since(channel))
        channel->opened_at = now;
    if (!channel->requests)
        channel->asking_since = now;
    ++*(streaming ? &channel->streams : &channel->requests);
    if (client->tick_due == NEVER)
        timer_start_at(client->watchdog, client->tick_due = now + TICK);
    return channel;
}

void channel_leave(struct channel *channel, bool streaming)
{
    --*(streaming ? &channel->streams : &channel->requests);
}

struct http_client *channel_http(const struct channel *channel)
{
    return channel->http;
}

void channel_judge(struct channel *channel, millis began, const struct http_reply *reply)
{
    struct kube_client *client = channel->client;
    millis heard = http_client_heard_at(channel->http);
    if (reply->outcome == HTTP_ANSWERED) {
        server_answered(client->config, heard);
    } else if (reply->outcome == HTTP_NO_CONNECTION || reply->outcome == HTTP_TLS_FAILED) {
        server_lost(client->config, reply->error);
    } else if (reply->outcome == HTTP_TIMED_OUT && heard <= began &&
               clock_now() - began >= TELLING_WAIT && !client_slept_since(client, began)) {
        channel->retired = true;
        if (!reply->sent && client->config->answered_at < began)
            server_lost(client->config, "connecting timed out");
    }
}
