/* What the clients of one API server share: its address, the credentials, and its health. */
#pragma once

#include "common/kube/kubeconfig.h"
#include "drover/kube.h"

/* How long silence is borne. Tests shorten these. */
struct patience {
    millis request_quiet, watch_quiet; /* of a connection, before it is pinged */
    millis ping;                       /* before the connection is dropped */
    millis watch_silence;              /* of one watch, before it is made anew */
    millis reread;                     /* of credential files */
};

/* Someone who waits for the credential plugin. Starts zeroed but for the first two fields. */
struct credential_waiter {
    void (*resume)(void *data, const char *failure);
    void *data;
    bool waiting;
    uint64_t round;
    struct credential_waiter *prev, *next;
};

struct kube_config {
    struct access access;
    struct server_url url;
    char *base_url; /* with tls-server-name as its host, if there is one */
    char *user_agent;
    struct patience patience;

    const char **headers; /* that every request carries, up to a NULL */
    json_t *header_texts; /* which they borrow */
    uint64_t generation;  /* rises whenever the credentials change */
    millis read_at;
    struct plugin *plugin; /* NULL without `exec` */
    bool reread_failing;

    millis answered_at;
    uint64_t outages;
    bool reachable;
};

bool credentials_open(struct kube_config *config, struct error *error);
void credentials_close(struct kube_config *config);

/* True if a request can go now. Else the waiter is resumed once, later, unless it is withdrawn. */
bool credentials_ready(struct kube_config *config, struct credential_waiter *waiter);
void credentials_withdraw(struct kube_config *config, struct credential_waiter *waiter);

/* The server answered 401 to the credentials of this generation. */
void credentials_refused(struct kube_config *config, uint64_t generation);

/* Adds route, TLS and headers. What it adds is borrowed until the loop next runs. */
void config_address(const struct kube_config *config, struct http_request *request);

void server_answered(struct kube_config *config, millis at);
void server_lost(struct kube_config *config, const char *cause);
