#include "worker/link/core/membership.h"

#define TWO_MISSED_GRANTS (2 * HEARTBEAT_INTERVAL + 100)
/* A connection can die in silence, and the keys may have been replaced. */
#define REDIAL_AFTER (3 * SECONDS)
/* After a goodbye, a successor is only moments away. */
#define EAGER_FOR (2 * SECONDS)
#define EAGER_READ_INTERVAL ((millis)100)
#define PATIENT_AFTER (1 * MINUTES)
#define PATIENT_READ_INTERVAL (2 * SECONDS)
#define FAREWELL_TIMEOUT (2 * SECONDS)

void membership_start(struct membership *membership, uint64_t nonce, millis now)
{
    *membership = (struct membership){
        .seat.nonce = nonce, .answered_at = now, .told_at = NEVER, .read_at = -PATIENT_AFTER
    };
}

static bool follows(const struct membership *membership)
{
    return membership->seat.session > 0;
}

void membership_beat_soon(struct membership *membership)
{
    membership->heartbeat_at = 0;
}

static struct shard_set lose(struct membership *membership, struct shard_set shards)
{
    membership->held = shards_without(membership->held, shards);
    membership->draining = shards_either(membership->draining, shards);
    return shards;
}

struct shard_set membership_expire(struct membership *membership, millis now)
{
    if (membership->reading && now > membership->read_at + LEASE_TIMEOUT)
        membership->reading = false;
    if (membership->farewell && now >= membership->farewell_at + FAREWELL_TIMEOUT)
        membership->left = true;
    if (membership->leaving && !follows(membership))
        membership->left = true;
    bool ended = now >= membership->until || membership->leaving;
    return lose(membership, ended ? membership->held : (struct shard_set){ 0 });
}

static millis next_read(const struct membership *membership)
{
    millis last = membership->read_at;
    if (membership->reading)
        return last + LEASE_TIMEOUT + 1;
    if (membership->told_at != NEVER && last < membership->told_at + EAGER_FOR)
        return last < membership->told_at ? membership->told_at : last + EAGER_READ_INTERVAL;

    bool patient = last - membership->answered_at > PATIENT_AFTER;
    millis again = last + (patient ? PATIENT_READ_INTERVAL : HEARTBEAT_INTERVAL);
    return follows(membership) ? MAX(again, membership->answered_at + TWO_MISSED_GRANTS) : again;
}

bool membership_should_read(struct membership *membership, millis now)
{
    if (now < next_read(membership))
        return false;
    membership->reading = true;
    membership->read_at = now;
    membership->read_id++;
    return true;
}

/* By equality, not by order: a Lease that was deleted or restored counts its terms anew. */
bool membership_read(struct membership *membership, millis now, const struct lease_reply *reply)
{
    if (!membership->reading || reply->id != membership->read_id)
        return false;
    membership->reading = false;
    const struct lease *lease = reply->lease;
    if (reply->outcome != LEASE_OK || !*lease->holder || !lease->nonce || !*lease->address)
        return false;
    struct term term = lease_term(lease);
    if (term_equal(term, membership->term) && equal(lease->address, membership->address))
        return false;

    /* A new seat even in a term that it followed before, whose leader may have missed a release. */
    membership->seat.session++;
    membership->term = term;
    memcpy(membership->address, lease->address, sizeof membership->address);
    membership->previous_until = membership->epoch ? membership->until : 0;
    membership->epoch = 0;
    membership->answered_at = now;
    membership->dialled_at = NEVER;
    membership->told_at = NEVER;
    membership_beat_soon(membership);
    return true;
}

static millis next_dial(const struct membership *membership)
{
    if (membership->dialled_at == NEVER)
        return 0;
    return MAX(membership->dialled_at, membership->answered_at) + REDIAL_AFTER;
}

bool membership_should_dial(struct membership *membership, millis now)
{
    if (!follows(membership) || now < next_dial(membership))
        return false;
    membership->dialled_at = now;
    membership_beat_soon(membership);
    return true;
}

bool membership_should_beat(struct membership *membership, millis now, struct heartbeat *beat)
{
    if (!follows(membership) || now < membership->heartbeat_at)
        return false;
    membership->heartbeat_at = now + HEARTBEAT_INTERVAL;
    *beat = (struct heartbeat){
        .sequence = ++membership->sequence,
        .sent_at = now,
        .epoch = membership->epoch,
        .leaving = membership->leaving,
        .vouches = now < membership->previous_until,
        .held = membership->held,
        .draining = membership->draining,
    };
    bool empty_handed = shards_empty(shards_either(membership->held, membership->draining));
    if (membership->leaving && empty_handed && !membership->farewell) {
        membership->farewell = beat->sequence;
        membership->farewell_at = now;
    }
    return true;
}

millis membership_wake_at(const struct membership *membership)
{
    if (membership->leaving && (!follows(membership) || !shards_empty(membership->held)))
        return 0;
    millis at = next_read(membership);
    if (follows(membership))
        at = MIN(at, MIN(membership->heartbeat_at, next_dial(membership)));
    if (!shards_empty(membership->held))
        at = MIN(at, membership->until);
    if (membership->farewell)
        at = MIN(at, membership->farewell_at + FAREWELL_TIMEOUT);
    return at;
}

bool membership_is_addressed(const struct membership *membership, const struct message *message)
{
    return term_equal(message->term, membership->term) &&
           seat_equal(message->seat, membership->seat);
}

bool membership_granted(struct membership *membership, millis now, const struct grant *grant,
                        struct shard_changes *changes)
{
    if (grant->epoch <= membership->epoch || grant->sent_at > now)
        return false;
    membership->epoch = grant->epoch;
    membership->answered_at = now;
    membership->told_at = NEVER;
    membership->left |= membership->farewell && grant->sequence >= membership->farewell;

    /* From the heartbeat's sending, which the leader can bound; the grant's arrival it cannot. */
    membership->until = grant->sent_at + GRANT_DURATION;
    struct shard_set shards = shards_without(grant->shards, membership->draining);
    if (now >= membership->until || membership->leaving)
        shards = (struct shard_set){ 0 };

    changes->lost = lose(membership, shards_without(membership->held, shards));
    changes->gained = shards_without(shards, membership->held);
    membership->held = shards;
    /* The feed starts once the leader has heard of the gain. */
    if (!shards_empty(changes->gained))
        membership_beat_soon(membership);
    return true;
}

void membership_told_goodbye(struct membership *membership, millis now)
{
    membership->told_at = MIN(membership->told_at, now);
}

void membership_release(struct membership *membership, int shard)
{
    if (!shards_have(&membership->draining, shard))
        return;
    shards_remove(&membership->draining, shard);
    membership_beat_soon(membership);
}

void membership_leave(struct membership *membership)
{
    membership->leaving = true;
    membership_beat_soon(membership);
}

millis membership_grant_left(const struct membership *membership, millis now, int shard)
{
    return shards_have(&membership->held, shard) ? MAX(membership->until - now, 0) : 0;
}
