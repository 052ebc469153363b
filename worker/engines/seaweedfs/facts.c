/*
 * What the database cannot tell later, and the record therefore keeps:
 *
 *   sharedStore, largeDisk   how names and indexes were first stored
 *   lastCopies               the volume servers that may hold the only copy of something
 *   shortOfCopies            a volume lacks a copy, or its copies differ
 *   holdings, volumeMoves    see volume_losses.c and volume_ledger.c
 */
#include "worker/engines/seaweedfs/volumes.h"

static bool is_large_disk_build(const struct cluster *cluster)
{
    return contains(cluster->release.image, "_large_disk");
}

static bool differs_from_fact(const struct cluster *cluster, const char *key, bool value)
{
    return cluster->initialised && value != (record_fact(cluster, key) != NULL);
}

struct outcome seaweed_require_same_store(struct pass *p)
{
    if (!differs_from_fact(cluster_of(p), "sharedStore", seaweed_shared_store(cluster_of(p))))
        return DONE;
    return stalled(REASON_INVALID_SPEC,
                   "spec.seaweedfs.filerStore: cannot be added or removed, since every name "
                   "would stay behind in the old store");
}

struct outcome seaweed_require_same_format(struct pass *p)
{
    if (!differs_from_fact(cluster_of(p), "largeDisk", is_large_disk_build(cluster_of(p))))
        return DONE;
    return stalled(REASON_INVALID_SPEC,
                   "spec.image: normal and _large_disk builds cannot read each other's volumes");
}

/* Waiting for all servers, unless data comes first, lets one write record all their claims. */
static bool has_formed(struct pass *p)
{
    const struct member *filer = reachable_member(cluster_of(p), &seaweed_filer);
    if (integer_at(p->health.facts, "volumes"))
        return true;
    if (!filer || !member_is_ready(filer))
        return false;
    /* A filer is Ready only once it has reached a leader, so it can vouch when we cannot ask. */
    return p->health.availability == AVAILABILITY_UNKNOWN || !seaweed_absent_server(p, NULL);
}

static struct outcome note_formation(struct pass *p)
{
    json_t *record = cluster_of(p)->record;
    if (seaweed_shared_store(cluster_of(p)))
        json_put(record, json_true(), "facts", "sharedStore");
    if (is_large_disk_build(cluster_of(p)))
        json_put(record, json_true(), "facts", "largeDisk");
    return record_initialised(p);
}

/* Masters that have all lost their disks rebuild everything but their id from the servers. */
static struct outcome note_new_topology(struct pass *p)
{
    const char *known = string_at(cluster_of(p)->record, "databaseId"),
               *seen = p->health.database_id;
    if (!known || !seen || equal(known, seen) || p->health.problem)
        return DONE;
    json_put(cluster_of(p)->record, json_string(seen), "databaseId");
    record_save(p);
    if (p->writing)
        pass_event(p, "Warning", "TopologyRebuilt",
                   "the masters lost their state, and have rebuilt it from the volume servers");
    return p->verdict;
}

bool seaweed_may_hold_last_copy(const struct member *m)
{
    return json_has_string(record_fact(m->component->cluster, "lastCopies"), m->name);
}

struct outcome seaweed_suspect_last_copy(struct pass *p, const struct member *m)
{
    if (seaweed_may_hold_last_copy(m) || health_says(&p->health, m, "healthy"))
        return DONE;
    json_t *names = json_make("[%s]", m->name);
    json_array_extend(names, (json_t *)record_fact(cluster_of(p), "lastCopies"));
    return record_set_fact(p, "lastCopies", names);
}

static bool has_other_lost_its_disk(const struct member *m)
{
    each_component(c, m->component->cluster) {
        each_member(other, c) {
            const char *known = string_at(other->record, "claim");
            if (c->role == &seaweed_volume && other != m && known && other->claim &&
                !equal(known, other->claim->uid))
                return true;
        }
    }
    return false;
}

/* A volume vanishes from the listing with its last server, so who that is must be known before. */
static json_t *list_last_copies(struct pass *p)
{
    json_auto_t *names = json_array();
    each_component(c, cluster_of(p)) {
        each_member(m, c) {
            if (c->role != &seaweed_volume)
                continue;
            bool was_away_during_loss =
                json_at(m->record, "claim") && !member_is_ready(m) && has_other_lost_its_disk(m);
            if (health_says(&p->health, m, "healthy")
                    ? health_says(&p->health, m, "lastCopy")
                    : seaweed_may_hold_last_copy(m) || was_away_during_loss)
                json_array_append_new(names, json_string(m->name));
        }
    }
    return json_array_size(names) ? json_share(names) : NULL;
}

bool seaweed_is_short_of_copies(const struct cluster *cluster)
{
    return record_fact(cluster, "shortOfCopies");
}

/* In one write, since they mostly change together. */
static struct outcome note_copies(struct pass *p)
{
    const json_t *seen = p->health.facts, *known = json_at(cluster_of(p)->record, "facts");
    json_auto_t *facts = json_is_object(known) ? json_copy((json_t *)known) : json_object();
    json_put(facts, list_last_copies(p), "lastCopies");
    if (json_at(seen, "volumes")) {
        bool is_short = integer_at(seen, "lacking") || integer_at(seen, "differing");
        json_put(facts, is_short ? json_true() : NULL, "shortOfCopies");
    }
    if (json_at(seen, "holdings"))
        json_put(facts, json_share(json_at(seen, "holdings")), "holdings");
    if (known ? json_equal(facts, known) : !json_object_size(facts))
        return DONE;
    keep(json_share(known));
    json_put(cluster_of(p)->record, json_share(facts), "facts");
    return record_save(p);
}

struct outcome seaweed_keep_facts(struct pass *p, const struct component *none)
{
    if (!p->health.current || p->paused)
        return DONE;
    if (!cluster_of(p)->initialised)
        return has_formed(p) ? note_formation(p) : DONE;
    TRY(note_new_topology(p));
    return note_copies(p);
}
