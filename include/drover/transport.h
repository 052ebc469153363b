/* How frames travel: ZeroMQ with CURVE, and the Secret that holds the keys. */
#pragma once

#include "drover/http.h"
#include "drover/wire.h"

#define KEYS_SECRET "drover-keys"
#define KEY_BYTES 32
#define KEY_SIZE 41 /* in Z85, with the NUL */

struct curve_pair {
    char public_key[KEY_SIZE], secret_key[KEY_SIZE];
};

/* All coordinators share one pair, and all workers the other. */
struct fleet_keys {
    struct curve_pair coordinator, worker;
};

uint64_t nonce_new(void); /* random, and not 0 */

struct fleet_keys keys_generate(void);
bool keys_equal(const struct fleet_keys *a, const struct fleet_keys *b);
char *keys_secret_text(const struct fleet_keys *keys);
bool keys_parse(struct span secret, struct fleet_keys *keys, struct error *error);
char *keys_collection_path(const char *namespace);

/* `route` names a listener's connection. What is not one plain frame comes as an empty one. */
typedef void channel_fn(void *data, uint64_t route, struct span frame);

/* Listens or dials. Its callback may send, but must not do either of those, nor free it. */
struct channel;
struct channel *channel_new(channel_fn *on_frame, void *data);
void channel_free(struct channel *channel); /* a listener first flushes, for a moment at most */

/* Both drop the connections so far. `host` is an IP, or "" for all; a port of 0 is filled in. */
bool channel_listen(struct channel *channel, const char *host, int *port,
                    const struct fleet_keys *keys, struct error *error);
bool channel_dial(struct channel *channel, const char *address, const struct fleet_keys *keys,
                  struct error *error);

/* Never waits: a frame that cannot be queued is lost. A dialler ignores `route`. */
void channel_send(struct channel *channel, uint64_t route, struct span frame);

uint64_t channel_refusals(const struct channel *channel); /* of peers with another key */

/* Remembers why a kind of request last failed, so that each cause is logged once. Starts zeroed. */
struct trouble {
    bool present;
    int code;
};

/* `what` is a verb and its object; `resource` is as RBAC spells it. */
void trouble_log(struct trouble *trouble, const char *what, const char *resource,
                 const struct http_reply *reply);

/* For the metrics and the notes of both daemons. */
void export_frame_counts(const uint64_t dropped[FRAME_FAULTS], uint64_t resyncs);
note_fn log_note;
