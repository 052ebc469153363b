/*
 * Whether the members hold the same data. etcd's own check blames whoever differs from the leader,
 * which may be the bad one. Here a member is at fault only if a majority of the voters outvotes it.
 *
 * The result is kept from one health check to the next, in memory, as the fact `comparison`:
 *
 *   at, pods      when it was made, and of which processes
 *   outcome       "agreed", "outvoted" or "split"; absent if there has been none
 *   odd           the ids of those outvoted
 *   confirmed     the one before said the same; a compaction under way can disturb a single one
 *   witnesses     once split, the voters of that time: a later copy of one is no second opinion
 */
#include "worker/engines/etcd/etcd.h"

#define CHECKS_APART 10                   /* health checks, for a small database */
#define PAUSE_PER_MEBIBYTE (10 * SECONDS) /* hashing reads the whole file, and holds up writes */
#define LONGEST_PAUSE (6 * HOURS)
#define RETRY_PAUSE (1 * MINUTES)
#define HASH_TIMEOUT (5 * MINUTES)

struct ballot {
    const struct member *member;
    const json_t *status;
    const char *id;
    const char *print; /* of its data; NULL: it gave none */
    int64_t compacted;
};

struct poll {
    struct ballot *ballots;
    int count, voters;
    json_t *voter_ids;
    bool is_alarmed;
};

static const char *describe_processes(struct pass *p, const struct poll *poll)
{
    uint64_t hash = hash_number(HASH_START, poll->is_alarmed);
    for (int i = 0; i < poll->count; i++) {
        const struct child *pod = poll->ballots[i].member->pod;
        hash = hash_number(hash_text(hash_text(hash, poll->ballots[i].id), pod->uid),
                           pod->pod.since_unix);
    }
    return textf("%016lx", hash);
}

static bool is_due(struct pass *p, const struct poll *poll, const json_t *last)
{
    const char *outcome = string_at(last, "outcome");
    bool is_suspect = poll->is_alarmed || (outcome && !equal(outcome, "agreed"));
    if (!is_suspect && json_at(p->journal, "restart"))
        return false; /* once, after the last restart */
    if (!equal(string_at(last, "pods"), describe_processes(p, poll)) ||
        (is_suspect && !true_at(last, "confirmed")))
        return true;
    millis mebibytes = MIN(etcd_number(poll->ballots->status, "dbSize") >> 20, INT32_MAX);
    millis pause = MAX(CHECKS_APART * pass_environment(p)->probe_interval,
                       MIN(mebibytes * PAUSE_PER_MEBIBYTE, LONGEST_PAUSE));
    return pass_now(p).boot >= integer_at(last, "at") + (is_suspect ? RETRY_PAUSE : pause);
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
    const json_t *body = answer->status == 200 ? answer_json(p, answer) : NULL;
    *hash = (struct hash){
        integer_at(body, "hash"),
        MAX(integer_at(body, "compact_revision"), 0),
        integer_at(body, "header", "revision"),
        json_is_object(body) ? NULL : answer_summary(p, answer),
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

static int64_t revision_of(const struct ballot *one)
{
    return etcd_number(json_at(one->status, "header"), "revision");
}

/* One after the other, so that only one member's writes are held up at a time. */
static struct outcome collect(struct pass *p, struct poll *poll)
{
    int64_t revision = 0;
    bool is_idle = true;
    for (int i = 0; i < poll->count; i++) {
        revision = MAX(revision, revision_of(&poll->ballots[i]));
        is_idle &= revision_of(&poll->ballots[i]) == revision_of(poll->ballots);
    }
    for (struct ballot *one = poll->ballots; one < poll->ballots + poll->count; one++) {
        if (revision_of(one) < revision) {
            struct etcd_reply read;
            TRY(etcd_read_through_quorum(p, one->member, &read)); /* so it has caught up */
            if (!read.body && !contains(read.error, "corrupt"))
                continue;
        }
        /* An idle database is compacted up to its newest revision, and if asked for that one by
         * number, etcd refuses or tells a hash that it remembers. */
        bool is_newest = revision_of(one) == revision && (is_idle || poll->is_alarmed);
        struct hash hash;
        TRY(ask(p, one->member, is_newest ? 0 : revision, &hash));
        if (is_newest && !hash.error && hash.newest != revision)
            TRY(ask(p, one->member, revision, &hash));
        one->compacted = hash.compacted;
        if (!hash.error)
            one->print = textf("%ld after %ld", hash.value, hash.compacted);
        else if (contains(hash.error, "future revision"))
            one->print = one->id; /* it lacks a write that another has, and agrees with nobody */
    }
    return DONE;
}

/* Hashes differ between versions, and on either side of a compaction, which an alarm rules out. */
static bool is_comparable(const struct poll *poll)
{
    const struct ballot *first = NULL;
    for (const struct ballot *one = poll->ballots; one < poll->ballots + poll->count; one++) {
        if (!one->print || one->print == one->id)
            continue;
        first = first ? first : one;
        if (!equal(string_at(one->status, "version"), string_at(first->status, "version")) ||
            (one->compacted != first->compacted && !poll->is_alarmed))
            return false;
    }
    return first;
}

/* {outcome, odd, witnesses}; NULL if the ballots prove nothing. */
static json_t *count(const struct poll *poll, const json_t *witnesses)
{
    const struct ballot *end = poll->ballots + poll->count;
    const char *majority = NULL;
    int cast = 0;
    bool all_agree = true;
    for (const struct ballot *one = poll->ballots; one < end; one++) {
        int votes = 0;
        for (const struct ballot *other = poll->ballots; one->print && other < end; other++) {
            bool agrees = equal(one->print, other->print);
            votes += agrees && (!witnesses || json_has_string(witnesses, other->id));
            all_agree &= agrees || !other->print;
        }
        majority = votes > poll->voters / 2 ? one->print : majority;
        cast += one->print != NULL;
    }
    if (all_agree)
        return cast == poll->voters ? json_make("{outcome: agreed}") : NULL;
    if (!majority)
        return json_make("{outcome: split, witnesses: %p}",
                         json_share(witnesses ? witnesses : poll->voter_ids));
    json_t *odd = json_array();
    for (const struct ballot *one = poll->ballots; one < end; one++)
        if (one->print && !equal(one->print, majority))
            json_array_append_new(odd, json_string(one->id));
    return json_make("{outcome: outvoted, odd: %p}", odd);
}

static void note_result(struct pass *p, const struct poll *poll, const json_t *last,
                        struct health *health)
{
    bool was_confirmed = true_at(last, "confirmed");
    json_t *result =
        is_comparable(poll) ? count(poll, was_confirmed ? json_at(last, "witnesses") : NULL) : NULL;
    bool is_same =
        equal(string_at(result, "outcome"), string_at(last, "outcome")) &&
        (!json_at(last, "odd") || json_equal(json_at(result, "odd"), json_at(last, "odd")));
    if (result)
        json_put(result, json_boolean(is_same), "confirmed");
    else if (was_confirmed && !equal(string_at(last, "outcome"), "agreed"))
        result = json_deep_copy(last);
    else
        result = json_object();
    json_object_update_new(
        result, json_make("{at: %ld, pods: %s}", pass_now(p).boot, describe_processes(p, poll)));
    json_put(health->facts, result, "comparison");
}

static bool has_found(const struct health *health, const char *outcome)
{
    const json_t *result = json_at(health->facts, "comparison");
    return true_at(result, "confirmed") && equal(string_at(result, "outcome"), outcome);
}

static void judge(struct pass *p, const struct poll *poll, struct health *health)
{
    const json_t *result = json_at(health->facts, "comparison");
    const char *outcome = string_at(result, "outcome");
    if (outcome && !equal(outcome, "agreed") && !true_at(result, "confirmed"))
        health_complain(p, health, "the members' data seems to differ, and is compared again");
    if (has_found(health, "split"))
        health->warning = "the members' data differs, and no majority agrees";
    for (const struct ballot *one = poll->ballots; one < poll->ballots + poll->count; one++) {
        if (!has_found(health, "outvoted") || !json_has_string(json_at(result, "odd"), one->id))
            continue;
        health_complain(p, health, "%s is corrupt: its data differs from the majority's",
                        one->member->name);
        json_object_update_new(json_at(health->members, one->member->name),
                               json_make("{healthy: false, lost: true}"));
    }
}

struct outcome etcd_compare(struct pass *p, const struct etcd_reply *statuses, const json_t *list,
                            struct health *health)
{
    const struct component *c = component_of(cluster_of(p), &etcd_member);
    struct poll poll = {
        .ballots = keep_zeroed(c->member_count, sizeof(struct ballot)),
        .voter_ids = keep(json_array()),
        .is_alarmed = true_at(health->facts, "corrupt"),
    };
    each_element(entry, json_at(list, "members"))
        if (!true_at(entry, "isLearner"))
            json_array_append_new(poll.voter_ids,
                                  json_string(etcd_id_for_people(p, string_at(entry, "ID"))));
    poll.voters = (int)json_array_size(poll.voter_ids);
    each_member(m, c) {
        const char *id = string_at(health->members, m->name, "id");
        if (id && health_says(health, m, "healthy") && etcd_entry_of(list, m))
            poll.ballots[poll.count++] = (struct ballot){ m, statuses[m - c->members].body, id };
    }
    const json_t *last = keep(json_share(json_at(health->facts, "comparison")));
    if (poll.voters == 1) {
        json_put(health->facts, json_make("{outcome: agreed, confirmed: true}"), "comparison");
    } else if (poll.count > 1 && is_due(p, &poll, last)) {
        TRY(collect(p, &poll));
        /* An agreement from before an alarm says nothing about its cause. */
        bool is_stale = equal(string_at(last, "outcome"), "agreed") &&
                        !equal(string_at(last, "pods"), describe_processes(p, &poll));
        note_result(p, &poll, is_stale ? NULL : last, health);
    }
    json_put(health->facts,
             poll.count == poll.voters && has_found(health, "agreed") ? json_true() : NULL,
             "agreed");
    judge(p, &poll, health);
    return DONE;
}

struct outcome etcd_require_majority(struct pass *p, const struct component *none)
{
    if (!has_found(&p->health, "split"))
        return DONE;
    return stalled(REASON_DATA_DIFFERS,
                   "the members' data differs and no majority agrees, so Drover replaces none; "
                   "make the one that you trust the leader, and ask for ReplaceMember on the rest");
}
