#include "coordinator/core/ownership.h"

#define RETRY_PAUSE ((millis)250)
#define LOOK_PAUSE (3 * SECONDS)

static_assert(ABANDONED_AFTER > LEASE_DURATION + GRANT_DURATION + DRIFT_MARGIN,
              "an abandoned fleet's grants must have ended");

struct ownership ownership_start(const char *fleet)
{
    return (struct ownership){ fleet, .still_since = NEVER, .next = READ_OWNER };
}

static void then(struct ownership *ownership, enum ownership_request next, millis at)
{
    ownership->next = next;
    ownership->due_at = at;
}

enum ownership_request ownership_next(struct ownership *ownership, millis now, uint64_t term)
{
    if (ownership->in_flight)
        return ASK_NOTHING;
    if (term != ownership->term) {
        bool is_named = term && equal(ownership->seen.holder, ownership->fleet);
        then(ownership, is_named ? WRITE_OWNER : READ_OWNER, now);
        ownership->term = term;
    }
    if (now < ownership->due_at)
        return ASK_NOTHING;
    ownership->sent_at = now;
    return ownership->in_flight = ownership->next;
}

/* Returns whether it is the version that was there before. */
static bool remember(struct lease *known, const struct lease *lease)
{
    bool is_same = equal(known->uid, lease->uid) && equal(known->version, lease->version);
    *known = *lease;
    return is_same;
}

static void see_owner(struct ownership *ownership, millis now, const struct lease *lease)
{
    ownership->has_read = true;
    if (!remember(&ownership->seen, lease))
        ownership->still_since = NEVER;
    bool is_named = equal(lease->holder, ownership->fleet);
    /* A rival outlives the Lease, or deleting that would start a race with a running fleet. */
    if (*lease->holder)
        copy_printable(ownership->rival, sizeof ownership->rival, is_named ? NULL : lease->holder);

    if (*ownership->rival) {
        ownership->owned_term = 0;
        then(ownership, READ_RIVAL, now);
    } else if (ownership->term && (!is_named || ownership->owned_term != ownership->term)) {
        then(ownership, WRITE_OWNER, now);
    } else {
        then(ownership, READ_OWNER, now + LOOK_PAUSE);
    }
}

static void see_rival(struct ownership *ownership, millis now, const struct lease *lease)
{
    if (!remember(&ownership->rivals, lease) || ownership->still_since == NEVER)
        ownership->still_since = now;
    if (ownership->term && ownership->sent_at - ownership->still_since >= ABANDONED_AFTER)
        then(ownership, WRITE_OWNER, now);
    else
        then(ownership, READ_OWNER, now + LOOK_PAUSE);
}

void ownership_replied(struct ownership *ownership, millis now, enum lease_outcome outcome,
                       const struct lease *lease)
{
    static const struct lease none;
    enum ownership_request request = ownership->in_flight;
    ownership->in_flight = ASK_NOTHING;
    if (outcome != LEASE_OK && (outcome != LEASE_ABSENT || request == WRITE_OWNER)) {
        /* In an outage the rival cannot renew either. */
        ownership->still_since = NEVER;
        bool is_urgent = ownership->term && ownership->owned_term != ownership->term;
        then(ownership, READ_OWNER, now + (is_urgent ? RETRY_PAUSE : LOOK_PAUSE));
        return;
    }
    if (request == WRITE_OWNER)
        ownership->owned_term = ownership->term;
    (request == READ_RIVAL ? see_rival : see_owner)(ownership, now,
                                                    outcome == LEASE_OK ? lease : &none);
}
