/* The inside of a client, for the rest of this folder. */
#pragma once

#include "common/kube/config.h"

struct kube_client {
    struct kube_config *config;
    struct pool *pools; /* new calls take the first, unless it is retired */
    struct kube_call *calls;
    struct timer *watchdog;
    millis tick_due;
    millis thawed_at; /* when the loop last turned out to have stood still */
};

/* Connections (as a rule, one) that are checked and dropped as a whole. */
struct pool;

void pools_open(struct kube_client *client);
void pools_close(struct kube_client *client);
struct pool *pool_enter(struct kube_client *client, bool streaming);
void pool_leave(struct pool *pool, bool streaming);
struct http_client *pool_http(const struct pool *pool);

/* Learns from the end of a call that began at `began`. */
void pool_judge(struct pool *pool, millis began, const struct http_reply *reply);

/* Whether the process froze after `since` and has only just woken: it may have missed an outage. */
bool client_slept_since(const struct kube_client *client, millis since);
