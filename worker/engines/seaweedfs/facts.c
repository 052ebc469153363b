/* Keeps the record's facts up to date. */
#include "worker/engines/seaweedfs/volumes.h"

static bool is_large_disk_build(const struct cluster *cluster)
{
    return contains(cluster->release.image, "_large_disk");
}

struct outcome seaweed_require_same_store(struct pass *p)
{
    const struct cluster *cluster = cluster_of(p);
    if (!cluster->initialised ||
        cluster->facts->shared_store == !!cluster->settings->filer_store.secret_name)
        return DONE;
    return stalled(REASON_INVALID_SPEC,
                   "spec.seaweedfs.filerStore: cannot be added or removed, since every name "
                   "would stay behind in the old store");
}

struct outcome seaweed_require_same_format(struct pass *p)
{
    const struct cluster *cluster = cluster_of(p);
    if (!cluster->initialised || cluster->facts->large_disk == is_large_disk_build(cluster))
        return DONE;
    return stalled(REASON_INVALID_SPEC,
                   "spec.image: normal and _large_disk builds cannot read each other's volumes");
}

/* Waiting for all servers, unless data comes first, lets one write record all their claims. */
static bool has_formed(struct pass *p)
{
    const struct member *filer = reachable_member(cluster_of(p), &seaweed_filer);
    if (cluster_of(p)->health.findings->volumes)
        return true;
    if (!filer || !member_is_ready(filer))
        return false;
    /* A filer is Ready only once it has reached a leader, so it can vouch when we cannot ask. */
    return cluster_of(p)->health.availability == AVAILABILITY_UNKNOWN ||
           !seaweed_absent_server(p, NULL);
}

static struct outcome note_formation(struct pass *p, struct cluster *cluster)
{
    cluster->facts->shared_store = cluster->settings->filer_store.secret_name;
    cluster->facts->large_disk = is_large_disk_build(cluster);
    return record_initialised(p);
}

/* Masters that have all lost their disks rebuild everything but their id from the servers. */
static struct outcome note_new_topology(struct pass *p, struct cluster *cluster)
{
    const char *known = cluster->record->database_id, *seen = cluster->health.database_id;
    if (!known || !seen || equal(known, seen) || cluster->health.problem)
        return DONE;
    cluster->record->database_id = seen;
    return pass_announce(
        p, record_save(p), "Warning", "TopologyRebuilt",
        "the masters lost their state, and have rebuilt it from the volume servers");
}

bool seaweed_may_hold_last_copy(const struct member *m)
{
    return is_listed(m->component->cluster->facts->last_copies, m->name);
}

struct outcome seaweed_suspect_last_copy(struct pass *p, const struct member *m)
{
    struct facts *facts = cluster_of(p)->facts;
    if (seaweed_may_hold_last_copy(m) || m->health->healthy)
        return DONE;
    facts->last_copies = texts_with(facts->last_copies, m->name);
    return record_save(p);
}

static bool has_other_lost_its_disk(const struct member *m)
{
    each_volume_server(other, m->component->cluster)
        if (other != m && other->record->claim && other->claim &&
            !equal(other->record->claim, other->claim->uid))
            return true;
    return false;
}

/* A volume vanishes from the listing with its last server, so who that is must be known before. */
static const char *const *list_last_copies(const struct cluster *cluster)
{
    const char *const *names = NULL;
    each_volume_server(m, cluster) {
        bool was_away_during_loss =
            m->record->claim && !member_is_ready(m) && has_other_lost_its_disk(m);
        if (m->health->healthy ? m->health->findings->has_last_copy
                               : seaweed_may_hold_last_copy(m) || was_away_during_loss)
            names = texts_with(names, m->name);
    }
    return names;
}

struct outcome seaweed_keep_facts(struct pass *p, const struct component *none)
{
    struct cluster *cluster = cluster_of(p);
    const struct findings *found = cluster->health.findings;
    if (!cluster->health.current || cluster->paused)
        return DONE;
    if (!cluster->initialised)
        return has_formed(p) ? note_formation(p, cluster) : DONE;
    TRY(note_new_topology(p, cluster));

    /* In one write, since they mostly change together. */
    cluster->facts->last_copies = list_last_copies(cluster);
    if (found->has_topology)
        cluster->facts->short_of_copies = found->lacking || found->differing;
    if (found->holdings)
        cluster->facts->holdings = *found->holdings;
    return record_save(p);
}
