/* Where no data is at stake, the record simply follows the spec. */
#include "worker/ops/ops.h"
#include "worker/pass/record.h"
#include "worker/steps/claims.h"

static bool has_run(const struct component *c)
{
    each_member(m, c)
        if (m->state != MEMBER_ACTIVE || m->id || (m->pod && m->pod->pod.phase != POD_PENDING) ||
            (c->stopped && m->claim))
            return true;
    return false;
}

static bool has_bound_claim(const struct component *c)
{
    each_member(m, c)
        if (m->claim && m->claim->claim.bound)
            return true;
    return false;
}

static bool may_have_data(const struct cluster *cluster)
{
    each_component(c, cluster)
        each_member(m, c)
            if (member_is_ready(m))
                return true;
    return cluster->initialised;
}

static void follow_component(const struct component *c)
{
    if (!c->role->ops || (!c->cluster->initialised && !has_run(c)))
        record_reset_members(c);
    if (!has_bound_claim(c) && !has_run(c))
        json_put(c->record, json_share(wanted_claim_size(c)), "storage");
    record_remember_pool(c);
}

static bool lacks_image(const struct cluster *cluster)
{
    each_component(c, cluster)
        each_member(m, c)
            if (m->pod && contains(m->pod->pod.problem, "Image"))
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

enum verdict follow_spec(struct pass *p)
{
    struct cluster *cluster = p->cluster;
    uint64_t before = json_digest(cluster->record);
    if (!in_procedure(p, "Upgrade") && wanted_release_is_vetted(cluster))
        follow_release(cluster);
    if (!may_have_data(cluster))
        json_put(cluster->record, json_string(p->environment->cluster_domain), "domain");
    each_component(c, cluster)
        follow_component(c);
    if (cluster->initialised && !p->paused)
        record_learn(p);
    return json_digest(cluster->record) == before ? STEP_DONE : record_save(p);
}
