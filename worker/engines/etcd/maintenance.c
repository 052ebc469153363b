/* Gives free pages back to the disk, and clears an alarm once its cause is gone. */
#include "worker/engines/etcd/etcd.h"

#define LEAST_INTERVAL (10 * MINUTES)
#define ALARMED_INTERVAL (30 * SECONDS)
#define CLEARING_INTERVAL (5 * SECONDS)
#define PATIENCE (5 * MINUTES) /* for a member to catch up after its turn */
#define LONGEST_CALL (12 * HOURS)
#define WORTHWHILE 0x1p27 /* 128 MiB */

/* History goes by quarters of what is left. After some of them, just enough room will do. */
#define COMFORTABLE 0.7 /* of the quota */
#define GENEROUS_ROUNDS 8
#define MOST_ROUNDS 14

static const struct component *members_of(const struct pass *p)
{
    return component_of(cluster_of(p), &etcd_member);
}

static bool is_full(const struct pass *p)
{
    return true_at(p->health.facts, "full");
}

static bool is_falsely_accused(const struct pass *p)
{
    return true_at(p->health.facts, "corrupt") && true_at(p->health.facts, "agreed");
}

static double fact_of(const struct pass *p, const struct member *m, const char *name)
{
    return (double)integer_at(p->health.members, m->name, name);
}

/* The one that it runs with, which a restart may have yet to change. */
static double quota_of(const struct pass *p, const struct member *m)
{
    return fact_of(p, m, "quota") > 0 ? fact_of(p, m, "quota") : etcd_quota(m->component);
}

/* With less to spare, the next write could raise the alarm again. */
static bool fits(const struct component *c, double size, double quota)
{
    return size + MIN(MAX(quota / 20, etcd_largest_request(c)), quota / 2) <= quota;
}

static bool all_have_room(const struct pass *p)
{
    each_member(m, members_of(p))
        if (!fits(m->component, fact_of(p, m, "size"), quota_of(p, m)))
            return false;
    return true;
}

static bool awaits_larger_quota(const struct pass *p)
{
    each_member(m, members_of(p))
        if (!fits(m->component, fact_of(p, m, "size"), etcd_quota(m->component)))
            return false;
    return !all_have_room(p);
}

/*
 * These versions can corrupt a member that gets a snapshot while it defragments, and with a short
 * log the writes that it misses meanwhile bring it one.
 */
static bool may_defragment_under_writes(const struct cluster *cluster)
{
    struct version version = cluster->release.version;
    return !etcd_has_short_log(cluster) || version_at_least(version, 3, 6, 5) ||
           (version.minor == 5 && version.patch >= 23);
}

static bool is_worth_defragmenting(const struct pass *p, const struct member *m, double size,
                                   double used)
{
    double quota = quota_of(p, m), unused = used > 0 ? size - used : 0;
    if (is_full(p))
        return size > ETCD_CROWDED * quota && unused > quota / 50 &&
               fits(m->component, used, quota);
    return may_defragment_under_writes(cluster_of(p)) &&
           ((size > 2 * used && unused > MIN(WORTHWHILE, quota / 2)) ||
            (size > ETCD_CROWDED * quota && unused > quota / 5));
}

static bool is_fragmented(const struct pass *p, const struct member *m)
{
    return health_says(&p->health, m, "healthy") &&
           is_worth_defragmenting(p, m, fact_of(p, m, "size"), fact_of(p, m, "used"));
}

/* Under an alarm no write gets through, so there is little to lose by acting. */
static bool is_calm(const struct pass *p)
{
    if (p->health.availability != AVAILABLE)
        return false;
    return true_at(p->health.facts, "corrupt") ? is_falsely_accused(p)
                                               : is_full(p) || !p->health.problem;
}

static bool has_rested(struct pass *p, millis interval)
{
    millis last = json_integer_value(record_fact(cluster_of(p), "maintainedAt"));
    return pass_has_come(p, last + pass_settling(p, interval));
}

bool etcd_needs_maintenance(struct pass *p)
{
    if (!is_calm(p))
        return false;
    if (is_falsely_accused(p) || (is_full(p) && all_have_room(p)))
        return has_rested(p, CLEARING_INTERVAL);
    bool fragmented = false;
    each_member(m, members_of(p))
        fragmented |= is_fragmented(p, m);
    if (!is_full(p))
        return fragmented && has_rested(p, LEAST_INTERVAL);
    /* A database that is simply full is left alone until something is deleted. */
    bool has_changed =
        !json_equal(record_fact(cluster_of(p), "fullAt"), json_at(p->health.facts, "revision"));
    return (fragmented || has_changed) && !awaits_larger_quota(p) &&
           has_rested(p, ALARMED_INTERVAL);
}

static struct outcome note_time(struct pass *p)
{
    if (!journal_noted(p, "time"))
        TRY(journal_note(p, "time", json_integer(pass_now(p).unix_time)));
    return record_set_fact(p, "maintainedAt", json_share(journal_noted(p, "time")));
}

/* `value` is stolen. */
static struct outcome note_progress(struct pass *p, const char *key, json_t *value)
{
    json_put(p->journal, json_integer(pass_now(p).unix_time), "notes", "time");
    return journal_note(p, key, value);
}

/* Housekeeping gives up rather than stand in the way of other work. */
static struct outcome require_calm(struct pass *p, const struct member **contact)
{
    TRY(require_fresh_health(p));
    *contact = etcd_contact(p, NULL);
    if (*contact && is_calm(p))
        return DONE;
    bool all_run = true;
    each_member(m, members_of(p))
        all_run &= member_is_reachable(m);
    if (all_run && !pass_has_come(p, json_integer_value(journal_noted(p, "time")) + PATIENCE))
        return waiting(REASON_UNHEALTHY, "maintenance waits for the members to catch up");
    return stalled(REASON_REFUSED, "the database is not healthy");
}

/* 0 if no more history needs to go, or none is left. */
static struct outcome choose_revision(struct pass *p, int64_t rounds, int64_t *revision)
{
    const struct member *contact;
    *revision = 0;
    TRY(require_calm(p, &contact));
    if (!is_full(p) || all_have_room(p) || awaits_larger_quota(p) ||
        true_at(p->health.facts, "corrupt"))
        return DONE;
    struct etcd_reply status;
    double compacted;
    TRY(etcd_call(p, contact, "maintenance/status", json_object(), &status));
    TRY(etcd_metric(p, contact, "etcd_debugging_mvcc_compact_revision", &compacted));
    if (!status.body)
        return waiting(REASON_UNHEALTHY, "%s does not answer: %s", contact->name, status.error);

    double used = (double)etcd_number(status.body, "dbSizeInUse"), quota = quota_of(p, contact);
    if (fits(contact->component, used, quota) &&
        (used <= COMFORTABLE * quota || rounds >= GENEROUS_ROUNDS))
        return DONE;
    int64_t newest = etcd_number(json_at(status.body, "header"), "revision");
    int64_t oldest = MAX((int64_t)compacted, json_integer_value(journal_noted(p, "compacted")));
    int64_t part = rounds < GENEROUS_ROUNDS ? 4 : rounds < MOST_ROUNDS ? 2 : 1;
    if (oldest < newest)
        *revision = oldest + MAX((newest - oldest) / part, 1);
    else
        json_put(p->journal, json_integer(newest), "notes", "exhaustedAt");
    return DONE;
}

/* History goes only under the alarm, the oldest first; otherwise etcd's own retention decides. */
static struct outcome compact(struct pass *p)
{
    int64_t rounds = json_integer_value(journal_noted(p, "rounds"));
    int64_t revision = json_integer_value(journal_noted(p, "revision"));
    enter_operation(p, p->step, textf("%ld %ld", rounds, revision));
    if (!revision) {
        /* Freed pages show in the size only after etcd's next commit. */
        if (rounds && !pass_has_come(p, json_integer_value(journal_noted(p, "time")) + 300))
            return pass_await_reply(p, "compacting");
        TRY(choose_revision(p, rounds, &revision));
        return revision ? journal_note(p, "revision", json_integer(revision)) : DONE;
    }

    const struct member *contact = p->health.current ? etcd_contact(p, NULL) : NULL;
    if (!contact)
        TRY(require_calm(p, &contact));
    struct etcd_reply reply;
    TRY(etcd_call_for(p, contact, "kv/compaction",
                      json_make("{revision: '%ld', physical: true}", revision), LONGEST_CALL,
                      &reply));
    if (!reply.body && !contains(reply.error, "has been compacted"))
        return stalled(REASON_REFUSED, "etcd does not compact: %s", reply.error);
    json_put(p->journal, NULL, "notes", "revision");
    json_put(p->journal, json_integer(revision), "notes", "compacted");
    return note_progress(p, "rounds", json_integer(rounds + 1));
}

static const struct member *next_to_defragment(struct pass *p)
{
    const struct member *next = NULL;
    each_member(m, members_of(p))
        if (!journal_noted(p, m->name) && is_fragmented(p, m) &&
            (!next || health_says(&p->health, next, "leader")))
            next = m;
    return next;
}

/* The call may be cut off while the member goes on, so its file says whether it has been done. */
static struct outcome defragment_member(struct pass *p, const struct member *m)
{
    struct etcd_reply reply;
    TRY(etcd_call(p, m, "maintenance/status", json_object(), &reply));
    if (reply.body && is_worth_defragmenting(p, m, (double)etcd_number(reply.body, "dbSize"),
                                             (double)etcd_number(reply.body, "dbSizeInUse")))
        TRY(etcd_call_for(p, m, "maintenance/defragment", json_object(), LONGEST_CALL, &reply));
    if (reply.body)
        return DONE;
    if (!reply.status && member_is_reachable(m))
        return waiting(REASON_PROGRESSING, "%s may still be defragmenting: %s", m->name,
                       reply.error);
    return stalled(REASON_REFUSED, "%s did not finish defragmenting: %s", m->name, reply.error);
}

/* It blocks the member, so one at a time; and the leader, who renews all leases, hands over. */
static struct outcome defragment(struct pass *p)
{
    const struct member *m =
        member_named(cluster_of(p), json_string_value(journal_noted(p, "next")));
    enter_operation(p, p->step, m ? m->name : NULL);
    if (m) {
        TRY(defragment_member(p, m));
        json_put(p->journal, NULL, "notes", "next");
        return note_progress(p, m->name, json_true());
    }
    const struct member *contact;
    TRY(require_calm(p, &contact));
    m = true_at(p->health.facts, "corrupt") ? NULL : next_to_defragment(p);
    if (!m)
        return DONE;
    TRY(etcd_hand_over_leadership(p, m));
    return journal_note(p, "next", json_string(m->name));
}

struct outcome etcd_clear_cured_alarms(struct pass *p)
{
    const struct member *contact = etcd_contact(p, NULL);
    bool has_room = is_full(p) && all_have_room(p);
    if (!contact || (!has_room && !is_falsely_accused(p)))
        return DONE;
    struct etcd_reply alarms, reply;
    TRY(etcd_call(p, contact, "maintenance/alarm", json_make("{action: GET}"), &alarms));
    each_element(alarm, json_at(alarms.body, "alarms"))
        if (equal(string_at(alarm, "alarm"), "NOSPACE") ? has_room : is_falsely_accused(p))
            TRY(etcd_call(p, contact, "maintenance/alarm",
                          json_make("{action: DEACTIVATE, alarm: %s, memberID: %s}",
                                    string_at(alarm, "alarm"), string_at(alarm, "memberID")),
                          &reply));
    return DONE;
}

/* What health says must be from after the last step. */
static struct outcome require_new_health(struct pass *p)
{
    if (integer_at(p->health.facts, "askedAt") >= json_integer_value(journal_noted(p, "time")))
        return DONE;
    TRY(require_fresh_health(p));
    return pass_await_reply(p, "checking the database's health");
}

static struct outcome clear_alarms(struct pass *p)
{
    const struct member *contact;
    TRY(require_calm(p, &contact));
    TRY(etcd_clear_cured_alarms(p));
    bool stays_full = is_full(p) && !all_have_room(p) && !awaits_larger_quota(p);
    TRY(record_set_fact(p, "fullAt",
                        stays_full ? json_share(journal_noted(p, "exhaustedAt")) : NULL));
    json_put(p->journal, json_integer(pass_now(p).unix_time), "notes", "time");
    return DONE;
}

const struct phase etcd_maintenance[] = {
    { "begin", note_time },
    { "compact", compact },
    { "measure", require_new_health },
    { "defragment", defragment },
    { "measure-again", require_new_health },
    { "clear-alarms", clear_alarms },
    { "confirm", require_new_health },
    { 0 },
};
