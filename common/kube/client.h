/* The inside of a client, for the rest of this folder. */
#pragma once

#include "common/kube/config.h"

struct kube_client {
    struct kube_config *config;
    struct channel *channels; /* new calls take the first, unless it is retired */
    struct kube_call *calls;
    struct timer *watchdog;
    millis tick_due;
    millis thawed_at; /* when the loop last turned out to have stood still */
};

/* Like kube_request, but the body of a 200 reply goes to `on_data`, as in http.h. */
struct kube_call *kube_stream(struct kube_client *client, const struct kube_request *request,
                              void (*on_data)(void *data, struct span piece),
                              http_reply_fn *on_reply, void *data);

/* A channel is a pool of connections (as a rule, of one) that is checked and dropped as a whole. */
struct channel;

void channels_open(struct kube_client *client);
void channels_close(struct kube_client *client);
struct channel *channel_enter(struct kube_client *client, bool streaming);
void channel_leave(struct channel *channel, bool streaming);
struct http_client *channel_http(const struct channel *channel);

/* Learns from the end of a call that began at `began`. */
void channel_judge(struct channel *channel, millis began, const struct http_reply *reply);

/* Whether the process froze after `since` and has only just woken: it may have missed an outage. */
bool client_slept_since(const struct kube_client *client, millis since);
