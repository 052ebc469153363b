/*
 * A volume vanishes from the masters' listing with its last copy, just as it does with its bucket.
 * To tell the two apart, the record's fact `holdings` remembers who had what:
 *
 *   {servers: {member: {claim, pod, volumes}}, lost}     with volumes as text: "1 2 9"
 */
#include "worker/engines/seaweedfs/volumes.h"

#define MOST_NAMED 10

/* Sets of ids are objects, and each of these belongs to the pass. */
static json_t *set_of(const struct cluster *cluster, const char *text)
{
    json_t *set = keep(json_object());
    for (char *end; text; text = end) {
        long id = strtol(text, &end, 10);
        if (end == text)
            break;
        auto_free char *key = format("%ld", id);
        json_put(set, json_true(), key);
    }
    return set;
}

static int ascending(const void *one, const void *other)
{
    return (*(const long *)one > *(const long *)other) -
           (*(const long *)one < *(const long *)other);
}

static const char *text_of(const struct cluster *cluster, const json_t *set, size_t most)
{
    size_t count = 0;
    long *ids = keep_zeroed(json_object_size(set) + 1, sizeof(*ids));
    each_field(id, value, set)
        ids[count++] = strtol(id, NULL, 10);
    qsort(ids, count, sizeof(*ids), ascending);
    struct buffer text = { 0 };
    for (size_t i = 0; i < MIN(count, most); i++)
        buffer_printf(&text, "%s%ld", i ? " " : "", ids[i]);
    buffer_add_text(&text, count > most ? " ..." : "");
    return keep_text(buffer_take(&text));
}

static void subtract(json_t *set, const json_t *other)
{
    each_field(id, value, other)
        json_object_del(set, id);
}

struct census {
    json_t *held;                  /* by member: the set to remember */
    json_t *away, *lost, *deleted; /* of the volumes that are not listed */
};

static bool has_same_claim(const struct member *m, const json_t *known)
{
    return m && m->claim && !m->claim->claim.lost &&
           equal(m->claim->uid, string_at(known, "claim"));
}

/* Of the volumes that it `had`, leaves those that it has, and says what became of the `missing`. */
static struct outcome ask_after(struct pass *p, const struct member *m, const json_t *known,
                                json_t *had, json_t *missing, struct census *census)
{
    const struct answer *answer;
    TRY(seaweed_get(p, m, "/status", &answer));
    const json_t *copies = json_at(answer_json(p, answer), "Volumes");
    if (!json_is_array(copies) && !json_is_null(copies))
        return DONE;
    json_auto_t *gone = json_copy(had);
    each_element(copy, copies) {
        auto_free char *id = format("%lld", integer_at(copy, "Id"));
        json_object_del(gone, id);
    }
    subtract(had, gone);
    /* A disk can be emptied under the same claim; a new pod then has nothing of the old one's. */
    bool is_same_disk = json_object_size(had) || equal(m->pod->uid, string_at(known, "pod"));
    each_field(id, value, gone)
        if (json_at(missing, id))
            json_put(is_same_disk ? census->deleted : census->lost, json_true(), id);
    subtract(missing, gone);
    return DONE;
}

static struct outcome trace_missing(struct pass *p, const struct topology *topology,
                                    const char *name, const json_t *known, struct census *census)
{
    const struct member *m = member_named(cluster_of(p), name);
    json_t *had = set_of(cluster_of(p), string_at(known, "volumes"));
    json_auto_t *missing = json_copy(had);
    subtract(missing, topology->volumes);
    if (!has_same_claim(m, known)) {
        json_object_update(census->lost, missing);
        return DONE;
    }
    /* A server that stops tells the masters that it has nothing, so it is asked itself. */
    const json_t *server = json_at(topology->servers, seaweed_address(m));
    if (integer_at(server, "holds") && !json_object_size(missing))
        return DONE;
    if (server)
        TRY(ask_after(p, m, known, had, missing, census));
    json_object_update(census->away, missing);
    json_put(census->held, json_share(had), name);
    return DONE;
}

static json_t *describe_holdings(struct pass *p, const struct topology *topology,
                                 const json_t *known, struct census *census)
{
    each_field(id, volume, topology->volumes) {
        each_field(address, copy, json_at(volume, "listed")) {
            auto_free char *name = xstrndup(address, strcspn(address, "."));
            json_put(census->held, json_true(), name, id);
        }
    }
    json_t *holdings = json_object();
    each_field(name, ids, census->held) {
        const struct member *m = member_named(cluster_of(p), name);
        subtract(ids, census->deleted);
        if (!m || !m->claim || !json_object_size(ids))
            continue;
        bool is_listed = m->pod && json_at(topology->servers, seaweed_address(m));
        json_put(holdings,
                 json_make("{claim: %s, pod: %s, volumes: %s}", m->claim->uid,
                           is_listed ? m->pod->uid : string_at(known, "servers", name, "pod"),
                           text_of(cluster_of(p), ids, SIZE_MAX)),
                 "servers", name);
    }
    if (json_object_size(census->lost))
        json_put(holdings, json_string(text_of(cluster_of(p), census->lost, SIZE_MAX)), "lost");
    return holdings;
}

struct outcome seaweed_judge_losses(struct pass *p, const struct topology *topology,
                                    struct health *health)
{
    const struct cluster *cluster = cluster_of(p);
    const json_t *known = record_fact(cluster, "holdings");
    struct census census = { keep(json_object()), set_of(cluster, NULL), set_of(cluster, NULL),
                             set_of(cluster, NULL) };
    struct outcome verdict = DONE;
    each_field(name, holding, json_at(known, "servers"))
        if (trace_missing(p, topology, name, holding, &census) != DONE)
            verdict = STEP_WAIT;
    TRY(verdict);

    subtract(census.away, census.deleted);
    json_object_update(census.lost, set_of(cluster, string_at(known, "lost")));
    subtract(census.lost, topology->volumes);
    subtract(census.lost, census.deleted);
    subtract(census.lost, census.away);
    each_element(id, json_at(cluster->settings, "acceptLostVolumes"))
        json_object_del(census.lost, textf("%lld", json_integer_value(id)));

    if (json_object_size(census.away))
        health->outage =
            textf("reads fail: every copy of %zu volume(s) is on a server that is down: %s",
                  json_object_size(census.away), text_of(cluster, census.away, MOST_NAMED));
    if (json_object_size(census.lost))
        seaweed_warn(p, health,
                     "%zu volume(s) have lost every copy: %s; restore their objects from a backup, "
                     "and list them in spec.seaweedfs.acceptLostVolumes",
                     json_object_size(census.lost), text_of(cluster, census.lost, MOST_NAMED));

    json_auto_t *holdings = describe_holdings(p, topology, known, &census);
    if (known ? !json_equal(holdings, known) : json_object_size(holdings) > 0)
        json_put(health->facts, json_share(holdings), "holdings");
    return DONE;
}
