/*
 * A whole link, without I/O or a clock: the daemon and the simulation both run this. It keeps the
 * contract of drover/link.h. After any call, call follower_step.
 */
#pragma once

#include "drover/lease.h"
#include "drover/link.h"

/* None of these may call the follower. Their arguments are borrowed. */
struct follower_io {
    void (*dial)(void *user, const char *address); /* drops the last connection */
    void (*send)(void *user, struct span frame);   /* may be lost */
    void (*read_lease)(void *user, uint64_t id);   /* supersedes the last read */
    note_fn *note;
    void *user;
};

struct follower_counts {
    uint64_t lapses, resyncs, dropped[FRAME_FAULTS];
};

struct follower;
/* It uses the options' identity, callbacks and user. */
struct follower *follower_new(const struct follower_io *io, const struct link_options *options,
                              uint64_t nonce, millis now);
void follower_free(struct follower *follower);

/* Does all that is due, and returns when it must be called again at the latest. */
millis follower_step(struct follower *follower, millis now);

void follower_received(struct follower *follower, millis now, struct span frame);
void follower_replied(struct follower *follower, millis now, const struct lease_reply *reply);
/* The connection has only now become usable: what was sent before is lost. */
void follower_connected(struct follower *follower);

/* These never call back, and may be called from the link's callbacks. */
void follower_release(struct follower *follower, int shard);
void follower_leave(struct follower *follower, void (*done)(void *user));
millis follower_grant_left(const struct follower *follower, millis now, int shard);
bool follower_joined(const struct follower *follower, millis now);
struct follower_counts follower_counts(const struct follower *follower);
