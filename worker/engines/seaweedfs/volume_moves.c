/*
 * Changes which servers hold a volume, while clients write to it.
 *
 * A volume server caches where a volume's other copies are, and a server that no longer has the
 * volume still acknowledges the writes that are passed on to it. So after SeaweedFS's own move or
 * repair, writes get a single copy until that cache expires. Here a volume is instead sealed (made
 * read-only) before its servers change, and stays so until every such cache is gone; its bucket
 * gets a new volume meanwhile. The masters send no writes to a volume with too many or too few
 * copies, which is when indexes are compared: SeaweedFS mends only copies that are not sealed.
 *
 *   move:    copy → compare → seal → delete the old copy → wait → unseal
 *   repair:  (compare) → seal → copy → seal the new copy → wait → unseal
 *
 * Each pass works out every volume's next step from what the servers say and from the ledger.
 */
#include "worker/engines/seaweedfs/volumes.h"

#define MOST_UNDER_WAY 16

/* A pass takes the first of these that any volume needs. */
enum step_kind {
    DOUBT, /* sealed copies count differently: compare them again */
    SEAL,
    DELETE,
    SETTLE, /* it is where it should be: start the clock */
    UNSEAL,
    AWAIT, /* the masters have yet to hear of the last step */
    COMPARE,
    OPEN, /* enter it in the ledger; any earlier, and a comparison's result would be lost */
    COPY,
    BLOCKED,
    NOTHING,
};

struct plan {
    struct pass *pass;
    struct topology topology;
    json_t *ledger;
    const char *leaver; /* its address */
    bool is_tidying;
    json_t *due[NOTHING]; /* {id: volume} */
};

static json_t *entry_of(const struct plan *plan, const char *id)
{
    json_t *entry = json_at(plan->ledger, "volumes", id);
    return json_is_object(entry) ? entry : NULL;
}

static bool is_open(const json_t *entry)
{
    return json_is_object(entry) && !json_at(entry, "until");
}

static const char *digest(const struct plan *plan, const json_t *volume, bool with_counters)
{
    json_auto_t *facts = json_object();
    each_field(address, copy, json_at(volume, "own"))
        json_put(facts,
                 json_integer(with_counters ? copy_counter(copy, "FileCount") +
                                                  copy_counter(copy, "DeleteCount")
                                            : 0),
                 address);
    return textf("%016llx", (unsigned long long)json_digest(facts));
}

/* Whether the masters and the servers name the same holders, and all of them are members. */
static bool is_known(const json_t *volume)
{
    each_field(address, copy, json_at(volume, "listed"))
        if (!json_at(volume, "own", address))
            return false;
    return json_object_size(json_at(volume, "own")) == json_object_size(json_at(volume, "listed"));
}

static bool is_sealed_by_us(const struct plan *plan, const json_t *entry, const json_t *volume,
                            const char *address)
{
    const struct member *m = seaweed_server_at(plan->pass->cluster, address);
    return true_at(volume, "own", address, "ReadOnly") && m && m->pod &&
           equal(string_at(entry, "sealed", m->name), m->pod->uid);
}

static bool has_our_seal(const struct plan *plan, const json_t *entry, const json_t *volume)
{
    each_field(address, copy, json_at(volume, "own"))
        if (is_sealed_by_us(plan, entry, volume, address))
            return true;
    return false;
}

/*
 * While a volume moves, its bucket gets a new one, which may land on the leaver again. Only the
 * fence ends that, so young volumes stay until then, and are copied from their other holders.
 */
static bool stays_until_fence(const struct plan *plan, const char *id, const json_t *volume)
{
    return strtoll(id, NULL, 10) > integer_at(plan->ledger, "leaver", "upTo") &&
           wanted_copies(volume) > 1 && !extra_copies(volume) && !entry_of(plan, id) &&
           !integer_at(plan->topology.servers, plan->leaver, "shards");
}

/* A copy too many is Drover's to delete only if it has made it: else someone may be moving it. */
static const char *misplaced_copy(const struct topology *topology, const json_t *volume,
                                  const json_t *entry)
{
    if (is_tiered(volume) || extra_copies(volume) < 0)
        return NULL;
    if (!extra_copies(volume))
        return topology_crowded_copy(topology, volume);
    return entry ? topology_spare_copy(topology, volume) : NULL;
}

static const char *outgoing_copy(const struct plan *plan, const char *id, const json_t *volume)
{
    if (plan->leaver && json_at(volume, "listed", plan->leaver))
        return stays_until_fence(plan, id, volume) ? NULL : plan->leaver;
    return plan->is_tidying ? misplaced_copy(&plan->topology, volume, entry_of(plan, id)) : NULL;
}

/* A copy that was read-only all along cannot be mended, but all that it has was copied. */
static bool counts_alike(const json_t *entry, const json_t *volume, const char *outgoing)
{
    const json_t *first = NULL;
    each_field(address, copy, json_at(volume, "own")) {
        if (equal(address, outgoing) && equal(address, string_at(entry, "frozen")))
            continue;
        first = first ? first : copy;
        if (!copies_count_alike(first, copy))
            return false;
    }
    return true;
}

static enum step_kind judge_sealed(const struct plan *plan, const json_t *entry,
                                   const json_t *volume, const char *outgoing)
{
    if (counts_alike(entry, volume, outgoing))
        return DELETE;
    if (!equal(string_at(entry, "doubted"), digest(plan, volume, true)))
        return DOUBT;
    /* Nothing has changed since before the indexes were compared, so the counters are wrong... */
    each_field(address, copy, json_at(volume, "own"))
        if (!is_sealed_by_us(plan, entry, volume, address) &&
            !(equal(address, outgoing) && equal(address, string_at(entry, "frozen"))))
            return BLOCKED; /* ...unless the comparison has passed over this copy */
    return DELETE;
}

static enum step_kind next_step(const struct plan *plan, const char *id, const json_t *volume)
{
    const json_t *entry = entry_of(plan, id);
    const char *outgoing = outgoing_copy(plan, id, volume);
    int extra = extra_copies(volume), copies = wanted_copies(volume) + extra;
    bool can_copy = (extra < 0 || (!extra && outgoing)) &&
                    topology_place(&plan->topology, volume, extra ? NULL : outgoing);
    bool can_delete = extra > 0 && outgoing && !is_tiered(volume);
    if (!can_copy && !can_delete && !is_open(entry))
        return outgoing ? BLOCKED : NOTHING;
    if (!is_known(volume))
        return AWAIT;
    if (!is_open(entry))
        return OPEN;

    bool is_sealed = count_read_only(volume, "own", NULL) == copies;
    if (!can_copy && !can_delete)
        return is_sealed || equal(string_at(entry, "was"), digest(plan, volume, false)) ? SETTLE
                                                                                        : SEAL;
    if (!extra)
        return COPY;
    if (copies > 1 && !true_at(entry, "agreed")) {
        if (has_our_seal(plan, entry, volume))
            return UNSEAL;
        bool is_heard =
            count_read_only(volume, "listed", NULL) == count_read_only(volume, "own", NULL);
        return is_heard ? COMPARE : AWAIT;
    }
    if (!is_sealed)
        return SEAL;
    enum step_kind change = can_copy ? COPY : judge_sealed(plan, entry, volume, outgoing);
    /* Until the masters know of a seal, they would send writes there, only to have them refused. */
    bool would_get_writes = !count_read_only(volume, "listed", can_copy ? NULL : outgoing);
    return (change == COPY || change == DELETE) && would_get_writes ? AWAIT : change;
}

static const char *first_id(const json_t *volumes)
{
    return json_object_iter_key(json_object_iter((json_t *)volumes));
}

static int by_number(const void *one, const void *other)
{
    const char *a = *(const char *const *)one, *b = *(const char *const *)other;
    return strlen(a) != strlen(b) ? (int)strlen(a) - (int)strlen(b) : strcmp(a, b);
}

/* In a fixed order, since a Job is known by its commands. The masters list them in any. */
static void sort_into_steps(struct plan *plan)
{
    const struct cluster *cluster = plan->pass->cluster;
    size_t count = 0;
    const char **ids =
        (const char **)keep_zeroed(json_object_size(plan->topology.volumes) + 1, sizeof(*ids));
    each_field(id, volume, plan->topology.volumes)
        ids[count++] = id;
    qsort((void *)ids, count, sizeof(*ids), by_number);

    for (int step = 0; step < NOTHING; step++)
        plan->due[step] = keep(json_object());
    int room = MOST_UNDER_WAY;
    each_field(id, entry, json_at(plan->ledger, "volumes")) {
        room -= is_open(entry);
        if (is_open(entry) && !json_at(plan->topology.volumes, id))
            json_put(plan->due[SETTLE], json_null(), id); /* it is gone with its bucket */
    }
    /* Volumes that lack a copy come first. */
    for (int lacking = 1; lacking >= 0; lacking--) {
        for (size_t i = 0; i < count; i++) {
            json_t *volume = json_at(plan->topology.volumes, ids[i]);
            if ((extra_copies(volume) < 0) != lacking ||
                (room <= 0 && !is_open(entry_of(plan, ids[i]))))
                continue;
            enum step_kind step = next_step(plan, ids[i], volume);
            room -= step == OPEN;
            if (step != NOTHING)
                json_put(plan->due[step], json_share(volume), ids[i]);
        }
    }
}

static struct outcome open_entries(struct plan *plan)
{
    each_field(id, volume, plan->due[OPEN]) {
        const json_t *old = entry_of(plan, id);
        bool is_unchanged =
            true_at(old, "agreed") && extra_copies(volume) <= 0 && has_our_seal(plan, old, volume);
        json_put(plan->ledger,
                 json_make("{was: %s, sealed: %p, agreed: %p}",
                           old ? NULL : digest(plan, volume, false),
                           json_share(json_at(old, "sealed")), is_unchanged ? json_true() : NULL),
                 "volumes", id);
    }
    return seaweed_save_ledger(plan->pass, plan->ledger);
}

static struct outcome doubt(struct plan *plan)
{
    each_field(id, volume, plan->due[DOUBT]) {
        json_put(entry_of(plan, id), NULL, "agreed");
        json_put(entry_of(plan, id), json_string(digest(plan, volume, true)), "doubted");
    }
    return seaweed_save_ledger(plan->pass, plan->ledger);
}

static struct outcome settle(struct plan *plan)
{
    /* Jobs are not pruned during an operation, and a long one would leave thousands. */
    pass_remove_ended_job(plan->pass, SEAWEED_COPY_JOB);
    if (!plan->pass->writing)
        pass_remove_ended_job(plan->pass, SEAWEED_COMPARE_JOB);
    if (plan->pass->writing)
        return STEP_WAIT;
    each_field(id, volume, plan->due[SETTLE])
        seaweed_start_seal_clock(plan->pass, entry_of(plan, id),
                                 json_at(plan->topology.volumes, id));
    return seaweed_save_ledger(plan->pass, plan->ledger);
}

static void add_copy(json_t *copies, const char *id, const struct member *m)
{
    json_array_append_new(copies, json_make("{id: %s, member: %s}", id, m->name));
}

/* A seal is in the ledger before it is made, so that none is ever forgotten. */
static struct outcome seal(struct plan *plan)
{
    struct pass *p = plan->pass;
    json_auto_t *copies = json_array();
    bool is_noted = true;
    each_field(id, volume, plan->due[SEAL]) {
        json_t *entry = entry_of(plan, id);
        each_field(address, copy, json_at(volume, "own")) {
            const struct member *m = seaweed_server_at(cluster_of(p), address);
            if (true_at(copy, "ReadOnly"))
                continue;
            is_noted &= equal(string_at(entry, "sealed", m->name), m->pod->uid);
            json_put(entry, json_string(m->pod->uid), "sealed", m->name);
            add_copy(copies, id, m);
        }
    }
    if (is_noted)
        TRY(seaweed_order(p, ORDER_SEAL, copies));
    return seaweed_save_ledger(p, plan->ledger);
}

static struct outcome unseal(struct plan *plan)
{
    json_auto_t *copies = json_array();
    each_field(id, volume, plan->due[UNSEAL]) {
        each_field(address, copy, json_at(volume, "own"))
            if (is_sealed_by_us(plan, entry_of(plan, id), volume, address))
                add_copy(copies, id, seaweed_server_at(plan->pass->cluster, address));
        json_put(entry_of(plan, id), NULL, "sealed");
        json_put(entry_of(plan, id), NULL, "was");
    }
    TRY(seaweed_order(plan->pass, ORDER_UNSEAL, copies));
    return seaweed_save_ledger(plan->pass, plan->ledger);
}

static struct outcome delete_copies(struct plan *plan)
{
    json_auto_t *copies = json_array();
    each_field(id, volume, plan->due[DELETE])
        add_copy(copies, id,
                 seaweed_server_at(plan->pass->cluster, outgoing_copy(plan, id, volume)));
    TRY(seaweed_order(plan->pass, ORDER_DELETE, copies));
    return seaweed_save_ledger(plan->pass, plan->ledger);
}

/* Ties go to the first by name. */
static const char *fullest_copy(const json_t *volume)
{
    const char *best = NULL;
    each_field(address, copy, json_at(volume, "own")) {
        int64_t lead = best ? copy_entries(copy) - copy_entries(json_at(volume, "own", best)) : 1;
        if (lead > 0 || (!lead && strcmp(address, best) < 0))
            best = address;
    }
    return best;
}

static struct outcome copy_volumes(struct plan *plan)
{
    struct pass *p = plan->pass;
    auto_buffer commands = { 0 };
    bool is_noted = true, can_wait = plan->is_tidying;
    each_field(id, volume, plan->due[COPY]) {
        json_t *entry = entry_of(plan, id);
        const char *outgoing = extra_copies(volume) ? NULL : outgoing_copy(plan, id, volume);
        const char *target = topology_place(&plan->topology, volume, outgoing);
        if (!target)
            continue; /* the volumes before it have taken the room */
        json_put(plan->topology.servers,
                 json_integer(integer_at(plan->topology.servers, target, "free") - 1), target,
                 "free");
        bool is_frozen = outgoing && true_at(volume, "own", outgoing, "ReadOnly") &&
                         !is_sealed_by_us(plan, entry, volume, outgoing);
        is_noted &=
            is_frozen ? equal(string_at(entry, "frozen"), outgoing) : !json_at(entry, "frozen");
        json_put(entry, is_frozen ? json_string(outgoing) : NULL, "frozen");
        can_wait &= outgoing != NULL;
        buffer_printf(&commands, "volume.copy -volumeId %s -source %s -target %s\n", id,
                      outgoing ? outgoing : fullest_copy(volume), target);
    }
    if (!is_noted)
        return seaweed_save_ledger(p, plan->ledger);
    /* Should the Job end and the same copies still be due, it has failed. */
    if (can_wait) {
        TRY(seaweed_try_shell(p, SEAWEED_COPY_JOB, buffer_text(&commands), 12 * HOURS));
        return seaweed_rest(plan->pass, plan->ledger);
    }
    return seaweed_run_shell(p, SEAWEED_COPY_JOB, buffer_text(&commands), 12 * HOURS,
                             textf("volume %s has not been copied", first_id(plan->due[COPY])));
}

static struct outcome compare(struct plan *plan)
{
    const json_t *batch = seaweed_fit_comparison(plan->pass, plan->due[COMPARE]);
    const char *log;
    TRY(seaweed_compare(plan->pass, batch, &log));
    bool has_news = false;
    each_field(id, volume, batch) {
        /* A missing copy is the greater danger, so it is made from the fullest in any case. */
        if (extra_copies(volume) > 0 && seaweed_likeness(log, id, volume) == COPIES_DIFFER)
            continue;
        json_put(entry_of(plan, id), json_true(), "agreed");
        has_news = true;
    }
    if (has_news)
        return seaweed_save_ledger(plan->pass, plan->ledger);
    return plan->is_tidying ? seaweed_rest(plan->pass, plan->ledger)
                            : seaweed_compare_again(plan->pass, batch, log);
}

static struct outcome await_masters(struct plan *plan)
{
    return pass_wait(plan->pass, "Progressing", "the masters have yet to hear of volume %s",
                     first_id(plan->due[AWAIT]));
}

static struct outcome explain_block(struct plan *plan)
{
    const char *id = first_id(plan->due[BLOCKED]);
    const json_t *volume = json_at(plan->due[BLOCKED], id);
    if (plan->is_tidying)
        return seaweed_rest(plan->pass, plan->ledger);
    if (extra_copies(volume) <= 0 || is_tiered(volume))
        return pass_wait(plan->pass, "NoRoom", "volume %s has nowhere to go", id);
    return pass_wait(plan->pass, "CopiesDiffer",
                     "the copies of volume %s differ, and one cannot be mended because it is "
                     "read-only; free its disk, or mark it writable",
                     id);
}

static struct outcome take_next_step(struct plan *plan)
{
    static struct outcome (*const takes[NOTHING])(struct plan *) = {
        [DOUBT] = doubt,           [SEAL] = seal,         [DELETE] = delete_copies,
        [SETTLE] = settle,         [OPEN] = open_entries, [UNSEAL] = unseal,
        [AWAIT] = await_masters,   [COMPARE] = compare,   [COPY] = copy_volumes,
        [BLOCKED] = explain_block,
    };
    sort_into_steps(plan);
    for (int step = 0; step < NOTHING; step++)
        if (json_object_size(plan->due[step]))
            return takes[step](plan);
    return DONE;
}

static struct outcome begin(struct pass *p, struct plan *plan)
{
    *plan = (struct plan){ .pass = p, .ledger = seaweed_ledger(p) };
    TRY(pass_await_job(p, SEAWEED_COPY_JOB));
    TRY(pass_await_job(p, SEAWEED_COMPARE_JOB));
    seaweed_enter_turn(p);
    TRY(seaweed_lift_seals(p));
    return seaweed_survey(p, &plan->topology);
}

static void plan_free(struct plan *plan)
{
    topology_free(&plan->topology);
}

static struct outcome note_leaver(struct plan *plan, const struct member *m)
{
    const char *move = textf("%s %ld", m->pod->uid, (long)integer_at(m->record, "move"));
    if (equal(string_at(plan->ledger, "leaver", "move"), move))
        return DONE;
    long highest = 0;
    each_field(id, volume, plan->topology.volumes)
        highest = MAX(highest, strtol(id, NULL, 10));
    json_put(plan->ledger, json_make("{move: %s, upTo: %ld}", move, highest), "leaver");
    return seaweed_save_ledger(plan->pass, plan->ledger);
}

struct outcome seaweed_move_volumes(struct pass *p, const struct member *leaver)
{
    CLEANUP(plan_free) struct plan plan;
    TRY(begin(p, &plan));
    if (leaver) {
        plan.leaver = seaweed_address(leaver);
        TRY(note_leaver(&plan, leaver));
    }
    return take_next_step(&plan);
}

struct outcome seaweed_tidy_volumes(struct pass *p)
{
    CLEANUP(plan_free) struct plan plan;
    TRY(begin(p, &plan));
    plan.is_tidying = !seaweed_is_resting(p);
    TRY(take_next_step(&plan));
    TRY(seaweed_mend_volumes(p, &plan.topology, plan.ledger));
    TRY(require_fresh_health(p));
    return waiting(REASON_PROGRESSING, "the volumes are in order, but were not at the last check");
}

bool seaweed_is_untidy(const struct cluster *cluster, const struct topology *topology)
{
    const json_t *entries = json_at(record_fact(cluster, SEAWEED_LEDGER), "volumes");
    json_auto_t *nodes = json_object();
    each_field(address, server, topology->servers)
        if (string_at(server, "node"))
            json_put(nodes, json_true(), string_at(server, "node"));
    bool may_be_crowded = json_object_size(nodes) > 1 &&
                          json_object_size(nodes) < json_object_size(topology->servers);
    each_field(id, volume, topology->volumes)
        if ((may_be_crowded || extra_copies(volume)) &&
            misplaced_copy(topology, volume, json_at(entries, id)))
            return true;
    return false;
}

bool seaweed_has_chores(struct pass *p)
{
    const json_t *ledger = record_fact(cluster_of(p), SEAWEED_LEDGER), *facts = p->health.facts;
    if (!json_at(facts, "volumes"))
        return false;
    each_field(id, entry, json_at(ledger, "volumes"))
        if (is_open(entry))
            return true;
    return true_at(facts, "canRepair") || json_at(ledger, "mending") ||
           ((true_at(facts, "untidy") || json_at(facts, "mendable")) && !seaweed_is_resting(p));
}
