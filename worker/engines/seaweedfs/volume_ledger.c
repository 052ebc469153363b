/*
 * What the record keeps of moving volumes, and the end of the seals that a move leaves behind.
 *
 *   turn        counts the saves
 *   leaver      {move, upTo}: the highest volume that a leaving server had to give away in person
 *   volumes     by id, from before its first change until it takes writes again:
 *     was       a digest of its servers at first
 *     sealed    {member: pod uid}: the copies that Drover has made read-only, or is about to
 *     agreed    its indexes were found alike, and it has taken no write since
 *     doubted   a digest of counters that differed all the same
 *     frozen    the address of a copy that was read-only already when it was copied
 *     until     when the seals may go; while it has none, the move is under way
 *   mending     {id: gap}: the volumes that are being compared for their own sake
 *   miscounted  {id: gap}: by how much counters differ although the indexes do not
 *   restUntil, failures   work that can wait does so after a failure
 */
#include "worker/engines/seaweedfs/volumes.h"

/* A volume server remembers where the other copies are for ten minutes. No setting changes that. */
#define SEAL_TIME (11 * MINUTES)
#define MOST_AT_ONCE 32
#define FIRST_REST (30 * SECONDS)

json_t *seaweed_ledger(const struct pass *p)
{
    const json_t *stored = record_fact(cluster_of(p), SEAWEED_LEDGER);
    return keep(json_is_object(stored) ? json_deep_copy(stored) : json_object());
}

struct outcome seaweed_save_ledger(struct pass *p, json_t *ledger)
{
    json_put(ledger, json_integer((integer_at(ledger, "turn") & INT32_MAX) + 1), "turn");
    return record_set_fact(p, SEAWEED_LEDGER, json_share(ledger));
}

void seaweed_enter_turn(struct pass *p)
{
    pass_leave(p, DONE);
    pass_enter(
        p, p->step,
        hash_number(p->scope, integer_at(record_fact(cluster_of(p), SEAWEED_LEDGER), "turn")));
}

bool seaweed_is_resting(struct pass *p)
{
    return !pass_has_come(p, integer_at(record_fact(cluster_of(p), SEAWEED_LEDGER), "restUntil"));
}

struct outcome seaweed_rest(struct pass *p, json_t *ledger)
{
    bool is_forgiven = integer_at(ledger, "restUntil") < pass_now(p).unix_time - 1 * HOURS;
    int failures = is_forgiven ? 0 : (int)MIN(MAX(integer_at(ledger, "failures"), 0), 7);
    json_put(ledger, json_integer(pass_now(p).unix_time + (FIRST_REST << failures)), "restUntil");
    json_put(ledger, json_integer(failures + 1), "failures");
    return seaweed_save_ledger(p, ledger);
}

/* A server never asks where the copies are of a volume that has but one. */
void seaweed_start_seal_clock(const struct pass *p, json_t *entry, const json_t *volume)
{
    bool must_last =
        volume && wanted_copies(volume) > 1 && json_object_size(json_at(entry, "sealed"));
    json_put(entry, json_integer(pass_now(p).unix_time + (must_last ? SEAL_TIME : 0)), "until");
}

/* Adds the copies that are still sealed. False if one of their servers cannot be told now. */
static bool list_seals(struct pass *p, const char *id, const json_t *entry, json_t *copies)
{
    json_auto_t *found = json_array();
    each_field(name, uid, json_at(entry, "sealed")) {
        const struct member *m = member_named(cluster_of(p), name);
        if (!m || !m->pod || !equal(m->pod->uid, json_string_value(uid)))
            continue;
        if (!health_says(&p->health, m, "healthy") || !member_is_reachable(m))
            return false;
        json_array_append_new(found, json_make("{id: %s, member: %s}", id, name));
    }
    json_array_extend(copies, found);
    return true;
}

/* {id: [copy]} */
static json_t *expired_seals(struct pass *p)
{
    json_t *expired = keep(json_object());
    each_field(id, entry, json_at(record_fact(cluster_of(p), SEAWEED_LEDGER), "volumes")) {
        json_auto_t *copies = json_array();
        if (json_object_size(expired) < MOST_AT_ONCE && json_at(entry, "until") &&
            pass_has_come(p, integer_at(entry, "until")) && list_seals(p, id, entry, copies))
            json_put(expired, json_share(copies), id);
    }
    return expired;
}

bool seaweed_has_expired_seals(struct pass *p)
{
    return p->health.availability == AVAILABLE && json_object_size(expired_seals(p));
}

struct outcome seaweed_lift_seals(struct pass *p)
{
    if (!seaweed_has_expired_seals(p))
        return DONE;
    CLEANUP(topology_free) struct topology topology = { 0 };
    TRY(seaweed_survey(p, &topology));
    json_t *ledger = seaweed_ledger(p), *copies = keep(json_array());
    each_field(id, sealed, expired_seals(p)) {
        each_element(copy, sealed) {
            const struct member *m = member_named(cluster_of(p), string_at(copy, "member"));
            if (true_at(topology.volumes, id, "own", seaweed_address(m), "ReadOnly"))
                json_array_append(copies, copy);
        }
        json_put(ledger, NULL, "volumes", id);
    }
    TRY(seaweed_order(p, ORDER_UNSEAL, copies));
    return seaweed_save_ledger(p, ledger);
}
