/*
 * A worker's place in the fleet: the term that it follows, and the shards that it holds.
 *
 *     not held ── a grant has it ──► held ── a grant lacks it, or ends ──► draining
 *         ▲                                                                   │
 *         └──────────────────────── membership_release ───────────────────────┘
 */
#pragma once

#include "drover/lease.h"

struct membership {
    struct seat seat; /* session 0: it follows no term yet */
    struct term term;
    char address[ADDRESS_SIZE];

    struct shard_set held, draining;
    millis until;          /* the end of the last grant */
    millis previous_until; /* that of the previous seat's last grant */
    uint64_t sequence, epoch;

    millis heartbeat_at, answered_at, dialled_at;
    millis told_at; /* when the leader said that its term has ended; else NEVER */
    uint64_t read_id;
    bool reading;
    millis read_at;

    bool leaving, left;
    uint64_t farewell; /* the first heartbeat with nothing left to release; else 0 */
    millis farewell_at;
};

struct shard_changes {
    struct shard_set lost, gained;
};

void membership_start(struct membership *membership, uint64_t nonce, millis now);

/* The shards that are lost by now. Call it before any other function that takes the time. */
struct shard_set membership_expire(struct membership *membership, millis now);

/* Each says whether to do it now, and counts it as done. A read has the id `read_id`. */
bool membership_should_read(struct membership *membership, millis now);
bool membership_should_dial(struct membership *membership, millis now);
bool membership_should_beat(struct membership *membership, millis now, struct heartbeat *beat);
millis membership_wake_at(const struct membership *membership);

/* Returns whether it now follows another term. */
bool membership_read(struct membership *membership, millis now, const struct lease_reply *reply);

bool membership_is_addressed(const struct membership *membership, const struct message *message);
/* Returns false for a grant that is not the newest. */
bool membership_granted(struct membership *membership, millis now, const struct grant *grant,
                        struct shard_changes *changes);
void membership_told_goodbye(struct membership *membership, millis now);

void membership_release(struct membership *membership, int shard);
void membership_beat_soon(struct membership *membership);
void membership_leave(struct membership *membership);
millis membership_grant_left(const struct membership *membership, millis now, int shard);
