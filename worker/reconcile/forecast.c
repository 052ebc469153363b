/* What Operate would do for a spec, found with its own checks and Converge's own builders. */
#include "worker/ops/ops.h"
#include "worker/pass/record.h"
#include "worker/steps/certificates.h"
#include "worker/steps/claims.h"
#include "worker/steps/pod_template.h"

static void foresee(json_t *actions, const char *action, const char *why)
{
    json_array_append_new(actions, json_make("{action: %s, why: %s}", action, why));
}

static void foresee_sizes(struct pass *p, json_t *actions)
{
    each_component(c, p->cluster) {
        if (c->member_count != c->replicas)
            foresee(
                actions, "scale",
                textf(p->cluster, "%s from %d to %d pods", c->name, c->member_count, c->replicas));
        const json_t *wanted = wanted_claim_size(c), *recorded = json_at(c->record, "storage");
        if (c->member_count && recorded && quantity_of(wanted) > quantity_of(recorded))
            foresee(actions, "grow", textf(p->cluster, "the disks of %s", c->name));
    }
}

/* How many of the pods that stay are not what the spec now gives. */
static int count_outdated(struct pass *p, const struct component *c)
{
    bool is_shared = c->role->workload == STATEFULSET;
    const json_t *template = NULL;
    int count = 0;
    each_member(m, c) {
        if (!m->pod || m - c->members >= c->replicas)
            continue;
        if (!is_shared || !template)
            template = keep(p->cluster, build_pod_template(p, c, is_shared ? NULL : m));
        /* One that cannot be built yet, for want of a Secret, cannot be the present one. */
        count += m->pod->template_hash != annotated_hash(template, ANNOTATION_TEMPLATE) ||
                 (c->role->ops && c->role->ops->why_obsolete && c->role->ops->why_obsolete(m));
    }
    return count;
}

static void foresee_pods(struct pass *p, json_t *actions)
{
    struct cluster *cluster = p->cluster;
    bool upgrades = !equal(cluster->wanted.text, cluster->release.text);
    if (upgrades) {
        foresee(actions, "upgrade",
                textf(cluster, "from %s to %s", cluster->release.text, cluster->wanted.text));
    } else if (!equal(cluster->wanted.image, cluster->release.image)) {
        cluster->release = cluster->wanted;
        cluster->revision = revision_after_restart(cluster);
    }
    assume_certificates_renewed(p);
    each_component(c, cluster) {
        int count = count_outdated(p, c);
        if (count && !upgrades)
            foresee(actions, "restart",
                    textf(cluster, "%d pod%s of %s", count, count == 1 ? "" : "s", c->name));
    }
}

json_t *forecast(struct pass *p)
{
    json_auto_t *actions = json_array();
    if (p->is_attached && p->identity) {
        check_spec_is_safe(p);
        bool sleeps = true_at(p->cluster->spec, "hibernate");
        if (sleeps != equal(string_at(p->status, "phase"), "Hibernated"))
            foresee(actions, sleeps ? "hibernate" : "wake", "every pod");
        foresee_sizes(p, actions);
        if (!sleeps)
            foresee_pods(p, actions);
    }
    if (p->blocker.stalls) {
        json_array_clear(actions);
        foresee(actions, "refuse", p->blocker.message);
    }
    return json_share(actions);
}
