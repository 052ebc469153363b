/*
 * A volume vanishes from the masters' listing with its last copy, just as it does with its bucket.
 * To tell the two apart, the record's holdings remember who had what.
 */
#include "worker/engines/seaweedfs/volumes.h"

#define MOST_NAMED 10

/* Sets of ids are objects, and each of these belongs to the pass. */
static json_t *set_of(const char *text)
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

static const char *text_of(const json_t *set, size_t most)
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

static void subtract_listed(json_t *set, const struct topology *topology)
{
    const char *id;
    json_t *value;
    void *next;
    json_object_foreach_safe(set, next, id, value) {
        if (topology_volume(topology, id))
            json_object_del(set, id);
    }
}

struct census {
    json_t *held;                  /* by member: the set to remember */
    json_t *away, *lost, *deleted; /* of the volumes that are not listed */
};

static bool has_same_claim(const struct member *m, const struct holding *known)
{
    return m && m->claim && !m->claim->claim.lost && equal(m->claim->uid, known->claim);
}

/* Of the volumes that it `had`, leaves those that it has, and says what became of the `missing`. */
static struct outcome ask_after(struct pass *p, const struct member *m, const struct holding *known,
                                json_t *had, json_t *missing, struct census *census)
{
    const struct answer *answer;
    TRY(seaweed_get(p, m, "/status", &answer));
    struct copy *copies;
    if (!copies_read(answer_json(answer), &copies))
        return DONE;
    json_auto_t *gone = json_copy(had);
    each_link(copy, copies)
        json_object_del(gone, textf("%ld", copy->id));
    subtract(had, gone);
    /* A disk can be emptied under the same claim; a new pod then has nothing of the old one's. */
    bool is_same_disk = json_object_size(had) || equal(m->pod->uid, known->pod);
    each_field(id, value, gone)
        if (json_at(missing, id))
            json_put(is_same_disk ? census->deleted : census->lost, json_true(), id);
    subtract(missing, gone);
    return DONE;
}

static struct outcome trace_missing(struct pass *p, const struct topology *topology,
                                    const struct holding *known, struct census *census)
{
    const struct member *m = member_named(cluster_of(p), known->name);
    json_t *had = set_of(known->volumes);
    json_auto_t *missing = json_copy(had);
    subtract_listed(missing, topology);
    if (!has_same_claim(m, known)) {
        json_object_update(census->lost, missing);
        return DONE;
    }
    /* A server that stops tells the masters that it has nothing, so it is asked itself. */
    const struct server *server = topology_server(topology, m);
    if (server && server->holds && !json_object_size(missing))
        return DONE;
    if (server)
        TRY(ask_after(p, m, known, had, missing, census));
    json_object_update(census->away, missing);
    json_put(census->held, json_share(had), m->name);
    return DONE;
}

static struct holdings *describe_holdings(const struct cluster *cluster,
                                          const struct topology *topology, struct census *census)
{
    each_volume(volume, topology)
        each_link(copy, volume->listed)
            if (copy->server->member)
                json_put(census->held, json_true(), copy->server->member->name, volume->name);
    struct holdings *holdings = keep_zeroed(1, sizeof(*holdings));
    each_volume_server(m, cluster) {
        json_t *ids = json_at(census->held, m->name);
        subtract(ids, census->deleted);
        if (!m->claim || !json_object_size(ids))
            continue;
        struct holding *holding = PREPEND_NEW(holdings->servers);
        *holding = (struct holding){ holding->next, m->name, m->claim->uid,
                                     m->pod && topology_server(topology, m) ? m->pod->uid : NULL,
                                     text_of(ids, SIZE_MAX) };
        each_link(known, cluster->facts->holdings.servers)
            if (!holding->pod && equal(known->name, m->name))
                holding->pod = known->pod;
    }
    holdings->lost = json_object_size(census->lost) ? text_of(census->lost, SIZE_MAX) : NULL;
    return holdings;
}

struct outcome seaweed_judge_losses(struct pass *p, const struct topology *topology,
                                    struct health *health)
{
    const struct cluster *cluster = cluster_of(p);
    const struct holdings *known = &cluster->facts->holdings;
    struct census census = { keep(json_object()), set_of(NULL), set_of(NULL), set_of(NULL) };
    struct outcome outcome = DONE;
    each_link(holding, known->servers)
        outcome = combine(outcome, trace_missing(p, topology, holding, &census));
    TRY(outcome);

    subtract(census.away, census.deleted);
    json_object_update(census.lost, set_of(known->lost));
    subtract_listed(census.lost, topology);
    subtract(census.lost, census.deleted);
    subtract(census.lost, census.away);
    each_element(id, cluster->settings->accept_lost_volumes)
        json_object_del(census.lost, textf("%lld", json_integer_value(id)));

    if (json_object_size(census.away))
        health->outage =
            textf("reads fail: every copy of %zu volume(s) is on a server that is down: %s",
                  json_object_size(census.away), text_of(census.away, MOST_NAMED));
    if (json_object_size(census.lost))
        seaweed_warn(health,
                     "%zu volume(s) have lost every copy: %s; restore their objects from a backup, "
                     "and list them in spec.seaweedfs.acceptLostVolumes",
                     json_object_size(census.lost), text_of(census.lost, MOST_NAMED));

    struct holdings *holdings = describe_holdings(cluster, topology, &census);
    if (codec_hash(&seaweed_holdings_codec, NULL, holdings) !=
        codec_hash(&seaweed_holdings_codec, NULL, known))
        health->findings->holdings = holdings;
    return DONE;
}
