#include <errno.h>
#include <zmq.h>

#include "drover/loop.h"
#include "drover/transport.h"

#define ROUTE_SIZE 5 /* of the ids that a ROUTER makes up */
#define QUEUE_FRAMES 128
#define FLUSH_TIME 200
#define TURN_TIME ((millis)10) /* of receiving, before the loop may do something else */

/* A socket and what watches it. */
struct outlet {
    void *socket;
    struct poller *poller;
};

struct channel {
    void *context;
    struct outlet frames, zap; /* only a listener has the second */
    struct timer *again;
    uint8_t admitted[KEY_BYTES];
    uint64_t refusals;
    channel_fn *on_frame;
    void *data;
};

static void set_int(void *socket, int option, int value)
{
    zmq_setsockopt(socket, option, &value, sizeof value);
}

static bool is_readable(const struct outlet *outlet)
{
    int events = 0;
    size_t size = sizeof events;
    return outlet->socket && zmq_getsockopt(outlet->socket, ZMQ_EVENTS, &events, &size) == 0 &&
           events & ZMQ_POLLIN;
}

#define MAX_PARTS 8

struct parts {
    zmq_msg_t items[MAX_PARTS];
    int count; /* may exceed MAX_PARTS: the last item is then the last part */
};

static void parts_close(struct parts *parts)
{
    for (int i = 0; i < MIN(parts->count, MAX_PARTS); i++)
        zmq_msg_close(&parts->items[i]);
}

static void parts_receive(struct parts *parts, void *socket)
{
    for (bool more = true; more; parts->count++) {
        zmq_msg_t *item = &parts->items[MIN(parts->count, MAX_PARTS - 1)];
        if (parts->count < MAX_PARTS)
            zmq_msg_init(item);
        more = zmq_msg_recv(item, socket, ZMQ_DONTWAIT) >= 0 && zmq_msg_more(item);
    }
}

static struct span part(struct parts *parts, int index)
{
    if (index >= parts->count)
        return span_of("");
    return (struct span){ zmq_msg_data(&parts->items[index]), zmq_msg_size(&parts->items[index]) };
}

/* ZeroMQ RFC 27. Without an answer here, CURVE would admit any client's key. */
static void answer_zap(struct channel *channel)
{
    enum { VERSION, REQUEST_ID, DOMAIN, ADDRESS, ROUTING_ID, MECHANISM, KEY };
    CLEANUP(parts_close) struct parts request = { 0 };
    parts_receive(&request, channel->zap.socket);
    struct span key = part(&request, KEY);
    bool admitted = span_is(part(&request, MECHANISM), "CURVE") && key.length == KEY_BYTES &&
                    memcmp(key.data, channel->admitted, KEY_BYTES) == 0;
    channel->refusals += !admitted;

    struct span reply[] = { span_of("1.0"),
                            part(&request, REQUEST_ID),
                            span_of(admitted ? "200" : "400"),
                            span_of(""),
                            span_of(""),
                            span_of("") };
    for (size_t i = 0; i < ARRAY_LEN(reply); i++)
        zmq_send(channel->zap.socket, reply[i].data, reply[i].length,
                 ZMQ_DONTWAIT | (i + 1 < ARRAY_LEN(reply) ? ZMQ_SNDMORE : 0));
}

static void receive_frame(struct channel *channel)
{
    CLEANUP(parts_close) struct parts parts = { 0 };
    parts_receive(&parts, channel->frames.socket);
    bool routed = channel->zap.socket;
    bool plain = parts.count == 1 + routed && (!routed || part(&parts, 0).length == ROUTE_SIZE);
    uint64_t route = 0;
    if (plain && routed)
        memcpy(&route, part(&parts, 0).data, ROUTE_SIZE);
    channel->on_frame(channel->data, route, plain ? part(&parts, routed) : span_of(""));
}

static void drain(void *data)
{
    struct channel *channel = data;
    millis turn_ends = clock_now() + TURN_TIME;
    do {
        bool asked = is_readable(&channel->zap), told = is_readable(&channel->frames);
        if (!asked && !told)
            return;
        if (asked)
            answer_zap(channel);
        if (told)
            receive_frame(channel);
    } while (clock_now() < turn_ends);
    timer_start(channel->again, 0); /* the descriptor signals only edges */
}

static void on_signal(void *data, int events)
{
    drain(data);
}

static bool outlet_open(struct channel *channel, struct outlet *outlet, int type)
{
    if (!channel->context)
        channel->context = zmq_ctx_new();
    outlet->socket = channel->context ? zmq_socket(channel->context, type) : NULL;
    if (!outlet->socket)
        return false;
    set_int(outlet->socket, ZMQ_LINGER, 0);
    int fd = -1;
    size_t size = sizeof fd;
    zmq_getsockopt(outlet->socket, ZMQ_FD, &fd, &size);
    outlet->poller = poller_new(fd, POLLER_READ, on_signal, channel);
    timer_start(channel->again, 0);
    return true;
}

static void outlet_close(struct outlet *outlet)
{
    poller_free(outlet->poller);
    if (outlet->socket)
        zmq_close(outlet->socket);
    *outlet = (struct outlet){ 0 };
}

/* Only the end of a context waits for its listening sockets to close. */
static void close_all(struct channel *channel)
{
    outlet_close(&channel->frames);
    outlet_close(&channel->zap);
    while (channel->context && zmq_ctx_term(channel->context) != 0 && errno == EINTR)
        ;
    channel->context = NULL;
}

static bool open_frames(struct channel *channel, int type, const struct curve_pair *own, bool ipv6)
{
    if (!outlet_open(channel, &channel->frames, type))
        return false;
    void *socket = channel->frames.socket;
    /* Past FRAME_MAX a frame is dropped and counted; past this, its sender is cut off. */
    int64_t longest = 2 * FRAME_MAX;
    zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &longest, sizeof longest);
    set_int(socket, ZMQ_SNDHWM, QUEUE_FRAMES);
    set_int(socket, ZMQ_RCVHWM, QUEUE_FRAMES);
    set_int(socket, ZMQ_HANDSHAKE_IVL, (int)GRANT_DURATION);
    set_int(socket, ZMQ_TCP_KEEPALIVE, 1);
    set_int(socket, ZMQ_TCP_KEEPALIVE_IDLE, (int)(GRANT_DURATION / SECONDS));
    set_int(socket, ZMQ_TCP_KEEPALIVE_INTVL, (int)(GRANT_DURATION / SECONDS));
    set_int(socket, ZMQ_IPV6, ipv6);
    return zmq_setsockopt(socket, ZMQ_CURVE_PUBLICKEY, own->public_key, KEY_SIZE) == 0 &&
           zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, own->secret_key, KEY_SIZE) == 0;
}

struct channel *channel_new(channel_fn *on_frame, void *data)
{
    struct channel *channel = xcalloc(1, sizeof *channel);
    channel->on_frame = on_frame;
    channel->data = data;
    channel->again = timer_new(drain, channel);
    return channel;
}

void channel_free(struct channel *channel)
{
    if (!channel)
        return;
    if (channel->zap.socket)
        set_int(channel->frames.socket, ZMQ_LINGER, FLUSH_TIME);
    close_all(channel);
    timer_free(channel->again);
    free(channel);
}

static int bound_port(void *socket)
{
    char endpoint[128] = ":";
    size_t size = sizeof endpoint;
    zmq_getsockopt(socket, ZMQ_LAST_ENDPOINT, endpoint, &size);
    return (int)strtol(strrchr(endpoint, ':') + 1, NULL, 10);
}

bool channel_listen(struct channel *channel, const char *host, int *port,
                    const struct fleet_keys *keys, struct error *error)
{
    close_all(channel);
    zmq_z85_decode(channel->admitted, keys->worker.public_key);
    bool ipv6 = contains(host, ":");
    auto_free char *endpoint =
        format(ipv6 ? "tcp://[%s]:%d" : "tcp://%s:%d", *host ? host : "*", *port);

    int yes = 1;
    bool listening =
        outlet_open(channel, &channel->zap, ZMQ_REP) &&
        zmq_bind(channel->zap.socket, "inproc://zeromq.zap.01") == 0 &&
        open_frames(channel, ZMQ_ROUTER, &keys->coordinator, ipv6 || !*host) &&
        zmq_setsockopt(channel->frames.socket, ZMQ_CURVE_SERVER, &yes, sizeof yes) == 0 &&
        zmq_setsockopt(channel->frames.socket, ZMQ_ZAP_DOMAIN, "drover", strlen("drover")) == 0 &&
        zmq_bind(channel->frames.socket, endpoint) == 0;
    if (listening) {
        *port = bound_port(channel->frames.socket);
        return true;
    }
    error_set(error, "listen on %s: %s", endpoint + strlen("tcp://"), zmq_strerror(errno));
    close_all(channel);
    return false;
}

bool channel_dial(struct channel *channel, const char *address, const struct fleet_keys *keys,
                  struct error *error)
{
    outlet_close(&channel->frames);
    auto_free char *endpoint = format("tcp://%s", address);
    if (open_frames(channel, ZMQ_DEALER, &keys->worker, *address == '[') &&
        zmq_setsockopt(channel->frames.socket, ZMQ_CURVE_SERVERKEY, keys->coordinator.public_key,
                       KEY_SIZE) == 0 &&
        zmq_connect(channel->frames.socket, endpoint) == 0)
        return true;
    error_set(error, "connect to %s: %s", address, zmq_strerror(errno));
    outlet_close(&channel->frames);
    return false;
}

void channel_send(struct channel *channel, uint64_t route, struct span frame)
{
    void *socket = channel->frames.socket;
    if (!socket)
        return;
    if (!channel->zap.socket ||
        zmq_send(socket, &route, ROUTE_SIZE, ZMQ_DONTWAIT | ZMQ_SNDMORE) > 0)
        zmq_send(socket, frame.data, frame.length, ZMQ_DONTWAIT);
    if (is_readable(&channel->frames)) /* sending may have consumed the descriptor's signal */
        timer_start(channel->again, 0);
}

uint64_t channel_refusals(const struct channel *channel)
{
    return channel->refusals;
}
