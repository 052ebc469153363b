/* Keeps the record's facts up to date. */
#include "worker/engines/seaweedfs/volumes.h"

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
    cluster->facts->large_disk = contains(cluster->release.image, SEAWEED_LARGE_DISK);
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

/* A volume vanishes from the listing with its last server, so who that is must be known before. */
static const char *const *list_last_copies(const struct cluster *cluster)
{
    const char *const *names = NULL;
    int losses = 0;
    each_volume_server(m, cluster)
        losses += member_has_new_disk(m);
    each_volume_server(m, cluster) {
        bool was_away_during_loss =
            m->record->claim && !member_is_ready(m) && losses > (int)member_has_new_disk(m);
        if (m->health->healthy
                ? m->health->findings->has_last_copy
                : is_listed(cluster->facts->last_copies, m->name) || was_away_during_loss)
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
