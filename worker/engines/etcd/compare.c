/*
 * Whether the members hold the same data. etcd's own check blames whoever differs from the leader,
 * which may be the bad one. Here a member is at fault only if a majority of the voters outvotes it.
 */
#include "worker/engines/etcd/etcd.h"

#define CHECKS_APART 10                   /* health checks, for a small database */
#define PAUSE_PER_MEBIBYTE (10 * SECONDS) /* hashing reads the whole file, and holds up writes */
#define LONGEST_PAUSE (6 * HOURS)
#define RETRY_PAUSE (1 * MINUTES)
#define HASH_TIMEOUT (5 * MINUTES)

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

struct hash {
    int64_t value, compacted, newest;
    const char *error; /* NULL if it has given one */
};

/* The gateway of early versions lacks the call. Members ask each other on the peer port. */
static struct outcome ask_as_peer(struct pass *p, const struct member *m, int64_t revision,
                                  struct hash *hash)
{
    struct credentials peer = { 0 };
    if (cluster_of(p)->tls != TLS_DISABLED)
        TRY(read_credentials(p, &etcd_peer_certificate, &peer));
    const struct answer *answer;
    struct http_call call = {
        "GET",
        ETCD_PEER_PORT,
        "/members/hashkv",
        textf("{\"revision\":%ld}", revision),
        .certificate = peer.certificate,
        .key = peer.key,
        .ca = peer.ca,
        .timeout = HASH_TIMEOUT,
    };
    TRY(pass_http(p, m, &call, &answer));
    const json_t *body = answer->status == 200 ? answer_json(answer) : NULL;
    *hash = (struct hash){
        integer_at(body, "hash"),
        MAX(integer_at(body, "compact_revision"), 0),
        integer_at(body, "header", "revision"),
        json_is_object(body) ? NULL : answer_summary(answer),
    };
    return DONE;
}

/* Revision 0 is its newest. */
static struct outcome ask(struct pass *p, const struct member *m, int64_t revision,
                          struct hash *hash)
{
    struct etcd_reply reply;
    TRY(etcd_call_for(p, m, "maintenance/hashkv", json_make("{revision: '%ld'}", revision),
                      HASH_TIMEOUT, &reply));
    if (reply.status == 404)
        return ask_as_peer(p, m, revision, hash);
    *hash = (struct hash){
        integer_at(reply.body, "hash"),
        etcd_number(reply.body, "compact_revision"),
        etcd_number(json_at(reply.body, "header"), "revision"),
        reply.error,
    };
    return DONE;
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
        struct hash hash;
        TRY(ask(p, one->member, is_newest ? 0 : revision, &hash));
        if (is_newest && !hash.error && hash.newest != revision)
            TRY(ask(p, one->member, revision, &hash));
        one->compacted = hash.compacted;
        if (!hash.error)
            one->print = textf("%ld after %ld", hash.value, hash.compacted);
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
    for (const char *const *id = found.odd; id && *id; id++)
        found.confirmed &= is_listed(last.odd, *id);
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
        if (!true_at(entry, "isLearner")) {
            const char *id = string_at(entry, "ID");
            poll.voter_ids =
                id ? texts_with(poll.voter_ids, etcd_id_for_people(id)) : poll.voter_ids;
        }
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
