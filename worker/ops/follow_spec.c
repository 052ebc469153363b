/* Where no data is at stake, the record simply follows the spec. */
#include "worker/ops/internal.h"

static bool has_run(const struct component *c)
{
    each_member(m, c)
        if (m->state != MEMBER_ACTIVE || m->id || (m->pod && m->pod->pod.phase != POD_PENDING) ||
            (c->stopped && m->claim))
            return true;
    return false;
}

static bool may_have_data(const struct cluster *cluster)
{
    each_cluster_member(m, cluster)
        if (member_is_ready(m))
            return true;
    return cluster->initialised;
}

static void follow_component(const struct component *c)
{
    if (!c->role->ops || (!c->cluster->initialised && !has_run(c)))
        record_reset_members(c);
    bool has_volume = false;
    each_member(m, c)
        has_volume |= m->claim && m->claim->claim.bound;
    if (!has_volume && !has_run(c))
        c->record->storage = c->claim_size;
    record_remember_pool(c);
}

static bool lacks_image(const struct cluster *cluster)
{
    each_cluster_member(m, cluster)
        if (m->pod && m->pod->pod.lacks_image)
            return true;
    return false;
}

static void follow_release(struct cluster *cluster)
{
    struct release release = cluster->wanted;
    if (!equal(release.text, cluster->release.text) && may_have_data(cluster)) {
        /* An upgrade waits for health, so a bad image must be mended at the old version first. */
        release.text = cluster->release.text;
        release.image = lacks_image(cluster) ? image_for_version(cluster, release.text) : NULL;
    }
    if (release.image && !(equal(release.text, cluster->release.text) &&
                           equal(release.image, cluster->release.image)))
        record_adopt_release(cluster, &release);
}

struct outcome follow_spec(struct pass *p)
{
    struct cluster *cluster = cluster_of(p);

    if (!in_procedure(p, PROCEDURE_UPGRADE) && wanted_release_is_vetted(cluster))
        follow_release(cluster);
    if (!may_have_data(cluster))
        cluster->record->domain = pass_environment(p)->cluster_domain;
    each_component(c, cluster)
        follow_component(c);
    if (cluster->initialised && !cluster->paused)
        record_learn(p);
    return record_save(p);
}
