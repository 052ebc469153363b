#include "coordinator/core/election.h"

#define RETRY_PAUSE ((millis)250)
/* A watch can die in silence, so a standby also reads a Lease that seems to stand still. */
#define STILL_AFTER (RENEW_INTERVAL + 500)
/* How long others get to go first: the last leader after an outage, or a better candidate. */
#define HEAD_START ((millis)1500)

void election_start(struct election *election, const char *identity, const char *address,
                    uint64_t nonce)
{
    *election = (struct election){ .self.nonce = nonce, .seen_at = NEVER };
    copy_printable(election->self.holder, sizeof election->self.holder, identity);
    copy_printable(election->self.address, sizeof election->self.address, address);
}

bool election_is_writing(const struct election *election)
{
    return election->in_flight == LEASE_CREATE || election->in_flight == LEASE_UPDATE;
}

static void see(struct election *election, millis now, const struct lease *lease)
{
    const struct lease *seen = &election->seen;
    /* A restored API server uses versions again, but never within one term. */
    bool same = lease ? election->present && equal(seen->version, lease->version) &&
                            term_equal(lease_term(seen), lease_term(lease))
                      : !election->present;
    if (!same || election->seen_at == NEVER)
        election->seen_at = now;
    election->present = lease;
    election->ever_present |= election->present;
    if (lease)
        election->seen = *lease;
}

static void stand_by(struct election *election, millis now)
{
    if (election->state == ELECTION_RELEASING)
        election->claim_after = now + HEAD_START;
    election->state = ELECTION_STANDBY;
    election->in_flight = LEASE_NO_REQUEST;
    election->retry_at = now;
}

static void end_term(struct election *election, millis now, const char *why)
{
    if (election->state == ELECTION_LEADING)
        election->why_ended = why;
    stand_by(election, now);
}

static bool is_own(const struct election *election)
{
    return election->present && election->seen.nonce == election->self.nonce &&
           equal(election->seen.holder, election->self.holder);
}

static void request_failed(struct election *election, millis now)
{
    election->in_flight = LEASE_NO_REQUEST;
    election->retry_at = now + RETRY_PAUSE;
    if (election->state == ELECTION_RELEASING && election->release_sent)
        stand_by(election, now);
    else if (election->state == ELECTION_STANDBY && !is_own(election))
        election->claim_after = now + HEAD_START;
}

void election_advance(struct election *election, millis now)
{
    if (election->in_flight && now > election->sent_at + LEASE_TIMEOUT)
        request_failed(election, now);
    if (election->state != ELECTION_STANDBY && now >= election->authority_until)
        end_term(election, now, "the Lease could not be renewed in time");
}

static millis claim_at(const struct election *election, bool warm)
{
    if (is_own(election))
        return election->claim_after;
    bool held = election->present && *election->seen.holder;
    millis vacant_at = election->seen_at + (held ? LEASE_DURATION : 0);
    return MAX(election->claim_after, vacant_at + (warm ? 0 : HEAD_START));
}

static millis request_at(const struct election *election, bool warm)
{
    if (election->state == ELECTION_LEADING)
        return MAX(election->retry_at, election->authority_until - LEASE_DURATION + RENEW_INTERVAL);
    if (election->state == ELECTION_RELEASING)
        return 0;
    if (election->retired)
        return NEVER;
    if (election->seen_at == NEVER)
        return election->retry_at;
    millis poll_at = MAX(election->seen_at + STILL_AFTER, election->sent_at + RENEW_INTERVAL);
    return MAX(election->retry_at, MIN(poll_at, claim_at(election, warm)));
}

millis election_wake_at(const struct election *election, bool warm)
{
    millis at =
        election->in_flight ? election->sent_at + LEASE_TIMEOUT + 1 : request_at(election, warm);
    return election->state == ELECTION_STANDBY ? at : MIN(at, election->authority_until);
}

static enum lease_verb claim(struct election *election, struct lease *to_write)
{
    /* Past its own last term too, since a restored Lease counts from an older one. */
    uint32_t seen = election->seen.term < INT32_MAX / 2 ? election->seen.term : 0;
    election->self.term = MAX(election->self.term, seen) + 1;
    *to_write = election->self;
    if (!election->present)
        return LEASE_CREATE;
    memcpy(to_write->uid, election->seen.uid, sizeof to_write->uid);
    memcpy(to_write->version, election->seen.version, sizeof to_write->version);
    return LEASE_UPDATE;
}

static enum lease_verb choose(struct election *election, millis now, bool urgent, bool warm,
                              struct lease *to_write)
{
    bool due = now >= request_at(election, warm);
    if (election->state == ELECTION_STANDBY) {
        if (election->just_read && !election->retired && now >= claim_at(election, warm))
            return claim(election, to_write);
        return due ? LEASE_READ : LEASE_NO_REQUEST;
    }
    if (!due && !(urgent && now >= election->retry_at))
        return LEASE_NO_REQUEST;

    *to_write = election->seen;
    election->release_sent = election->state == ELECTION_RELEASING;
    if (election->release_sent)
        *to_write->holder = '\0';
    return LEASE_UPDATE;
}

enum lease_verb election_next(struct election *election, millis now, bool urgent, bool warm,
                              struct lease *to_write)
{
    if (election->in_flight)
        return LEASE_NO_REQUEST;
    election->in_flight = choose(election, now, urgent, warm, to_write);
    election->just_read = false;
    if (election->in_flight) {
        election->request_id++;
        election->sent_at = now;
    }
    return election->in_flight;
}

static void begin_term(struct election *election, millis now, bool created)
{
    /*
     * No other write came between the version that the claim replaced and the claim, so others'
     * authority ends a Lease's duration after that version was first seen. A Lease that was absent
     * may have come and gone at any time.
     */
    millis authority_ends = MAX(now, (created ? now : election->seen_at) + LEASE_DURATION);
    election->others_until = authority_ends + GRANT_DURATION + DRIFT_MARGIN;
    election->created_first = created && !election->ever_present;
    election->state = ELECTION_LEADING;
    if (election->retired)
        election_resign(election, "stopping");
}

static void write_succeeded(struct election *election, millis now, enum lease_verb verb,
                            const struct lease *lease)
{
    if (election->state == ELECTION_STANDBY)
        begin_term(election, now, verb == LEASE_CREATE);
    else if (election->release_sent)
        stand_by(election, now);
    /* From the send: a slow reply buys no time. */
    election->authority_until = election->sent_at + LEASE_DURATION;
    see(election, now, lease);
}

bool election_replied(struct election *election, millis now, const struct lease_reply *reply)
{
    enum lease_verb verb = election->in_flight;
    if (!verb || reply->id != election->request_id)
        return false;
    election->in_flight = LEASE_NO_REQUEST;

    bool ok = reply->outcome == LEASE_OK;
    if (verb == LEASE_READ && (ok || reply->outcome == LEASE_ABSENT)) {
        see(election, now, ok ? reply->lease : NULL);
        election->just_read = true;
    } else if (ok) {
        write_succeeded(election, now, verb, reply->lease);
    } else if (election->state != ELECTION_STANDBY && reply->outcome != LEASE_FAILED) {
        end_term(election, now, "the Lease was changed or deleted");
    } else if (reply->outcome == LEASE_CONFLICT) {
        election->ever_present = true;
        election->retry_at = now + RETRY_PAUSE;
    } else {
        request_failed(election, now);
    }
    return ok;
}

bool election_watched(struct election *election, millis now, const struct lease *lease_or_null)
{
    /* An event may be old, so it only times the next read. A leader learns from its writes. */
    if (election->state != ELECTION_STANDBY || election_is_writing(election))
        return false;
    see(election, now, lease_or_null);
    return lease_or_null;
}

void election_resign(struct election *election, const char *why)
{
    if (election->state != ELECTION_LEADING)
        return;
    election->state = ELECTION_RELEASING;
    election->release_sent = false;
    election->why_ended = why;
}

void election_retire(struct election *election)
{
    election->retired = true;
    election_resign(election, "stopping");
}

bool election_has_retired(const struct election *election)
{
    return election->retired && election->state == ELECTION_STANDBY &&
           !election_is_writing(election);
}
