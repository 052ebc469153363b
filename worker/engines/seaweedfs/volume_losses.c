/*
 * A volume vanishes from the masters' listing with its last copy, just as it does with its bucket.
 * To tell the two apart, the record's holdings remember who had what.
 */
#include "worker/engines/seaweedfs/volumes.h"

#define MOST_NAMED 10

/* Of a volume that is not listed. Where its servers disagree, the later one counts. */
enum fate { UNTOLD, LOST, AWAY, DELETED };

/* Sets of ids are JSON objects, and those that this function makes belong to the pass. */
static json_t *set_of(const char *text)
{
    json_t *set = keep(json_object());
    for (char *end; text; text = end) {
        long id = strtol(text, &end, 10);
        if (end == text)
            break;
        json_put(set, json_true(), textf("%ld", id));
    }
    return set;
}

/* NULL if it is empty. */
static const char *text_of(const json_t *set, size_t most)
{
    auto_free const char **ids = json_sorted_keys(set, strverscmp);
    struct buffer text = { 0 };
    for (size_t i = 0; ids[i] && i <= most; i++)
        buffer_printf(&text, "%s%s", i ? " " : "", i < most ? ids[i] : "...");
    return ids[0] ? keep_text(buffer_take(&text)) : NULL;
}

struct census {
    const struct topology *topology;
    json_t *held;  /* by member: the set to remember */
    json_t *fates; /* by id */
};

static void tell_fate(struct census *census, const char *id, enum fate fate)
{
    if (!topology_volume(census->topology, id) && fate > integer_at(census->fates, id))
        json_put(census->fates, json_integer(fate), id);
}

static json_t *those_with(const struct census *census, enum fate fate)
{
    json_t *set = keep(json_object());
    each_field(id, told, census->fates)
        if (json_integer_value(told) == fate)
            json_put(set, json_true(), id);
    return set;
}

/* Finds what has become of the volumes that a server had. */
static struct outcome trace(struct pass *p, const struct holding *known, struct census *census)
{
    const struct member *m = member_named(cluster_of(p), known->name);
    bool has_disk = m && m->claim && !m->claim->claim.lost && equal(m->claim->uid, known->claim);
    const struct server *server = has_disk ? topology_server(census->topology, m) : NULL;
    json_t *had = set_of(known->volumes), *has = has_disk ? had : NULL;
    bool all_are_listed = true;
    each_field(id, value, had)
        all_are_listed &= topology_volume(census->topology, id) != NULL;
    if (server && server->holds && all_are_listed)
        return DONE;

    /* A server that stops tells the masters that it has nothing, so it is asked itself. */
    enum fate of_the_rest = LOST;
    struct inventory own = { 0 };
    struct outcome asked = server ? seaweed_ask_server(p, m, &own) : DONE;
    if (is_in_flight(asked))
        return asked;
    if (server && is_done(asked)) {
        has = set_of(NULL);
        each_link(copy, own.copies) {
            const char *id = textf("%ld", copy->id);
            json_put(has, json_share(json_at(had, id)), id);
        }
        /* A disk can be emptied under the same claim; a new pod then has nothing of the old's. */
        if (json_object_size(has) || equal(m->pod->uid, known->pod))
            of_the_rest = DELETED;
    }
    each_field(id, value, had)
        tell_fate(census, id, json_at(has, id) ? AWAY : of_the_rest);
    json_put(census->held, json_share(has), known->name);
    return DONE;
}

static struct holdings *describe_holdings(const struct cluster *cluster, struct census *census)
{
    each_volume(volume, census->topology)
        each_link(copy, volume->listed)
            if (copy->server->member)
                json_put(census->held, json_true(), copy->server->member->name, volume->name);
    const json_t *deleted = those_with(census, DELETED);
    struct holdings *holdings = keep_zeroed(1, sizeof(*holdings));
    each_volume_server(m, cluster) {
        json_t *ids = json_at(census->held, m->name);
        each_field(id, value, deleted)
            json_object_del(ids, id);
        if (!m->claim || !json_object_size(ids))
            continue;
        struct holding *holding = PREPEND_NEW(holdings->servers);
        const char *pod = m->pod && topology_server(census->topology, m) ? m->pod->uid : NULL;
        each_link(known, pod ? NULL : cluster->facts->holdings.servers)
            pod = equal(known->name, m->name) ? known->pod : pod;
        *holding =
            (struct holding){ holding->next, m->name, m->claim->uid, pod, text_of(ids, SIZE_MAX) };
    }
    return holdings;
}

struct outcome seaweed_judge_losses(struct pass *p, const struct topology *topology,
                                    struct health *health)
{
    const struct cluster *cluster = cluster_of(p);
    const struct holdings *known = &cluster->facts->holdings;
    struct census census = { topology, keep(json_object()), keep(json_object()) };
    struct outcome outcome = DONE;
    each_link(holding, known->servers)
        outcome = combine(outcome, trace(p, holding, &census));
    TRY(outcome);
    each_field(id, value, set_of(known->lost))
        tell_fate(&census, id, LOST);

    json_t *away = those_with(&census, AWAY), *lost = those_with(&census, LOST);
    each_element(id, cluster->settings->accept_lost_volumes)
        json_object_del(lost, textf("%lld", json_integer_value(id)));
    if (json_object_size(away))
        health->outage =
            textf("reads fail: every copy of %zu volume(s) is on a server that is down: %s",
                  json_object_size(away), text_of(away, MOST_NAMED));
    if (json_object_size(lost))
        seaweed_warn(health,
                     "%zu volume(s) have lost every copy: %s; restore their objects from a backup, "
                     "and list them in spec.seaweedfs.acceptLostVolumes",
                     json_object_size(lost), text_of(lost, MOST_NAMED));

    struct holdings *holdings = describe_holdings(cluster, &census);
    holdings->lost = text_of(lost, SIZE_MAX);
    if (codec_hash(&seaweed_holdings_codec, NULL, holdings) !=
        codec_hash(&seaweed_holdings_codec, NULL, known))
        health->findings->holdings = holdings;
    return DONE;
}
