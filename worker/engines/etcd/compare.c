/*
 * Whether the members hold the same data. etcd's own check blames whoever differs from the leader,
 * which may be the bad one. Here a member is at fault only if a majority of the voters outvotes it.
 */
#include "worker/engines/etcd/etcd.h"

#define CHECKS_APART 10                   /* health checks, for a small database */
#define PAUSE_PER_MEBIBYTE (10 * SECONDS) /* hashing reads the whole file, and holds up writes */
#define LONGEST_PAUSE (6 * HOURS)
#define RETRY_PAUSE (1 * MINUTES)

struct ballot {
    const struct member *member;
    const struct etcd_status *status;
    const char *print; /* of its data; NULL: it gave none */
    int64_t compacted;
};

struct poll {
    struct ballot *ballots;
    int count, voters;
    const char *const *voter_ids;
    bool is_alarmed;
    int64_t pods; /* a digest of the processes that are asked */
};

#define each_ballot(one, poll)                                                                     \
    for (struct ballot * (one) = (poll)->ballots; (one) < (poll)->ballots + (poll)->count; (one)++)

static int64_t describe_processes(const struct poll *poll)
{
    uint64_t hash = hash_number(HASH_START, poll->is_alarmed);
    each_ballot(one, poll) {
        const struct child *pod = one->member->pod;
        hash =
            hash_number(hash_text(hash_text(hash, one->status->id), pod->uid), pod->pod.since_unix);
    }
    return (int64_t)(hash >> 2);
}

static bool is_due(struct pass *p, const struct poll *poll, const struct comparison *last)
{
    bool is_suspect = poll->is_alarmed || last->result > AGREED;
    if (!is_suspect && cluster_of(p)->journal.restart.member)
        return false; /* once, after the last restart */
    if (last->pods != poll->pods || (is_suspect && !last->confirmed))
        return true;
    millis mebibytes = MIN(poll->ballots->status->size >> 20, INT32_MAX);
    millis pause = MAX(CHECKS_APART * pass_environment(p)->probe_interval,
                       MIN(mebibytes * PAUSE_PER_MEBIBYTE, LONGEST_PAUSE));
    return pass_now(p).boot >= last->at + (is_suspect ? RETRY_PAUSE : pause);
}

/* Revision 0 is its newest. */
static struct outcome ask(struct pass *p, const struct member *m, int64_t revision,
                          struct etcd_reply *hash)
{
    return etcd_call(p, m, "maintenance/hashkv", json_make("{revision: '%ld'}", revision), hash);
}

/* One after the other, so that only one member's writes are held up at a time. */
static struct outcome collect(struct pass *p, struct poll *poll)
{
    int64_t revision = 0;
    bool is_idle = true;
    each_ballot(one, poll) {
        revision = MAX(revision, one->status->revision);
        is_idle &= one->status->revision == poll->ballots->status->revision;
    }
    each_ballot(one, poll) {
        if (one->status->revision < revision) {
            struct etcd_reply read;
            TRY(etcd_read_through_quorum(p, one->member, &read)); /* so it has caught up */
            if (!read.body && !contains(read.error, "corrupt"))
                continue;
        }
        /* An idle database is compacted up to its newest revision, and if asked for that one by
         * number, etcd refuses or tells a hash that it remembers. */
        bool is_newest = one->status->revision == revision && (is_idle || poll->is_alarmed);
        struct etcd_reply hash;
        TRY(ask(p, one->member, is_newest ? 0 : revision, &hash));
        if (is_newest && hash.body &&
            etcd_number(json_at(hash.body, "header"), "revision") != revision)
            TRY(ask(p, one->member, revision, &hash));
        one->compacted = etcd_number(hash.body, "compact_revision");
        if (hash.body)
            one->print = textf("%lld after %ld", integer_at(hash.body, "hash"), one->compacted);
        else if (contains(hash.error, "future revision"))
            one->print =
                one->status->id; /* it lacks a write that another has, and agrees with nobody */
    }
    return DONE;
}

/* Hashes differ between versions, and on either side of a compaction, which an alarm rules out. */
static bool is_comparable(const struct poll *poll)
{
    const struct ballot *first = NULL;
    each_ballot(one, poll) {
        if (!one->print || one->print == one->status->id)
            continue;
        first = first ? first : one;
        if (!equal(one->status->version, first->status->version) ||
            (one->compacted != first->compacted && !poll->is_alarmed))
            return false;
    }
    return first;
}

static struct comparison count(const struct poll *poll, const char *const *witnesses)
{
    const char *majority = NULL;
    int cast = 0;
    bool all_agree = true;
    each_ballot(one, poll) {
        int votes = 0;
        each_ballot(other, poll) {
            bool agrees = one->print && equal(one->print, other->print);
            votes += agrees && (!witnesses || is_listed(witnesses, other->status->id));
            all_agree &= agrees || !one->print || !other->print;
        }
        majority = votes > poll->voters / 2 ? one->print : majority;
        cast += one->print != NULL;
    }
    if (all_agree)
        return (struct comparison){ .result = cast == poll->voters ? AGREED : NO_RESULT };
    if (!majority)
        return (struct comparison){ .result = SPLIT,
                                    .witnesses = witnesses ? witnesses : poll->voter_ids };
    struct comparison outvoted = { .result = OUTVOTED };
    each_ballot(one, poll)
        if (one->print && !equal(one->print, majority))
            outvoted.odd = texts_with(outvoted.odd, one->status->id);
    return outvoted;
}

static struct comparison conclude(const struct poll *poll, struct comparison last)
{
    /* An agreement from before an alarm says nothing about its cause. */
    if (last.result == AGREED && last.pods != poll->pods)
        last = (struct comparison){ 0 };
    struct comparison found = { 0 };
    if (is_comparable(poll))
        found = count(poll, last.confirmed ? last.witnesses : NULL);
    if (!found.result)
        return last.confirmed && last.result != AGREED ? last : found;
    found.confirmed =
        found.result == last.result && texts_count(found.odd) == texts_count(last.odd);
    each_text(id, found.odd)
        found.confirmed &= is_listed(last.odd, id);
    return found;
}

static void judge(const struct poll *poll, const struct comparison *found, struct health *health)
{
    health->findings->agreed =
        found->confirmed && found->result == AGREED && poll->count == poll->voters;
    if (found->result > AGREED && !found->confirmed)
        health_complain(health, "the members' data seems to differ, and is compared again");
    if (found->result == SPLIT && found->confirmed)
        health->warning = "the members' data differs, and no majority agrees";
    each_ballot(one, poll) {
        if (!found->confirmed || !is_listed(found->odd, one->status->id))
            continue;
        health_complain(health, "%s is corrupt: its data differs from the majority's",
                        one->member->name);
        health_of(health, one->member)->healthy = false;
        health_of(health, one->member)->lost = true;
    }
}

struct outcome etcd_compare(struct pass *p, const struct etcd_status *statuses, const json_t *list,
                            struct health *health)
{
    const struct component *c = etcd_members(p);
    struct poll poll = { keep_zeroed(c->member_count, sizeof(struct ballot)),
                         .is_alarmed = health->findings->corrupt };
    each_element(entry, json_at(list, "members"))
        if (!true_at(entry, "isLearner") && etcd_entry_id(entry))
            poll.voter_ids = texts_with(poll.voter_ids, etcd_entry_id(entry));
    poll.voters = (int)texts_count(poll.voter_ids);
    each_member(m, c)
        if (health_of(health, m)->id && health_of(health, m)->healthy && etcd_entry_of(list, m))
            poll.ballots[poll.count++] = (struct ballot){ m, &statuses[m - c->members] };
    poll.pods = describe_processes(&poll);

    struct comparison *comparison = &health->findings->comparison;
    if (poll.voters == 1) {
        *comparison = (struct comparison){ .result = AGREED, .confirmed = true };
    } else if (poll.count > 1 && is_due(p, &poll, comparison)) {
        TRY(collect(p, &poll));
        *comparison = conclude(&poll, *comparison);
        comparison->at = pass_now(p).boot;
        comparison->pods = poll.pods;
    }
    judge(&poll, comparison, health);
    return DONE;
}

struct outcome etcd_require_majority(struct pass *p, const struct component *none)
{
    const struct comparison *found = &etcd_findings(p)->comparison;
    if (found->result != SPLIT || !found->confirmed)
        return DONE;
    return stalled(REASON_DATA_DIFFERS,
                   "the members' data differs and no majority agrees, so Drover replaces none; "
                   "make the one that you trust the leader, and ask for ReplaceMember on the rest");
}
