/*
 * Who holds the Lease.
 *
 *                 a claim succeeds                 election_resign
 *     STANDBY ───────────────────────► LEADING ───────────────────► RELEASING
 *        ▲  ▲   a conflict, or no renewal  │                            │
 *        │  └────── for LEASE_DURATION ────┘                            │
 *        └───────────────── the release has been tried ─────────────────┘
 *
 * A term is one unbroken chain of compare-and-swaps. Whatever breaks it, even a lost reply, ends
 * the term: in the gap, another may have led.
 */
#pragma once

#include "drover/lease.h"

enum election_state { ELECTION_STANDBY, ELECTION_LEADING, ELECTION_RELEASING };

struct election {
    enum election_state state;
    struct lease self; /* the holder, address and nonce to write, and the last term claimed */

    struct lease seen;
    bool present, ever_present;
    millis seen_at; /* when this version, or its absence, was first seen */
    bool just_read; /* a claim follows only a read, at once */

    enum lease_verb in_flight;
    uint64_t request_id;
    millis sent_at, retry_at, claim_after;
    bool release_sent, retired;

    /* Of the current or last term. */
    millis authority_until;
    millis others_until; /* every grant of every other term has ended by then */
    bool created_first;  /* it made the Lease, and has never known of another */
    const char *why_ended;
};

void election_start(struct election *election, const char *identity, const char *address,
                    uint64_t nonce);

/* Call it before acting on `state`. */
void election_advance(struct election *election, millis now);

/*
 * The request to send now, as `request_id`. `urgent`: renew early, for the map's sake. `warm`: this
 * process has all that a leader needs, so that it need not let others go first.
 */
enum lease_verb election_next(struct election *election, millis now, bool urgent, bool warm,
                              struct lease *to_write);
millis election_wake_at(const struct election *election, bool warm);

/* Both return whether the Lease that they were given is now `seen`. */
bool election_replied(struct election *election, millis now, const struct lease_reply *reply);
bool election_watched(struct election *election, millis now, const struct lease *lease_or_null);

/* Gives up the Lease, if held, and leaves it to others for a moment or for good. */
void election_resign(struct election *election, const char *why);
void election_retire(struct election *election);
bool election_has_retired(const struct election *election);

bool election_is_writing(const struct election *election);
