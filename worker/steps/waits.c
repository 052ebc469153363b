/* Waiting for pods, and finding out why they do not come. */
#include "worker/steps/steps.h"

#define PATIENCE (10 * SECONDS) /* before an object's events are worth reading */
#define EVENTS_INTERVAL (20 * SECONDS)

/* Why a pod cannot be made, or a claim bound, is told only in events. NULL: they do not say. */
static enum verdict last_warning(struct pass *p, const struct child *about, const char **warning)
{
    *warning = NULL;
    if (!about || p->preview || !pass_has_come(p, about->created_unix + PATIENCE))
        return STEP_DONE;
    const struct answer *answer;
    const char *path = textf(p->cluster,
                             "/api/v1/namespaces/%s/events?limit=50&fieldSelector="
                             "involvedObject.uid%%3D%s",
                             p->cluster->namespace, about->uid);
    p->pause = EVENTS_INTERVAL;
    TRY(pass_get(p, path, &answer));
    const char *latest = "";
    each_element(event, json_at(answer_json(p, answer), "items")) {
        const char *time = string_at(event, "lastTimestamp"),
                   *message = string_at(event, "message");
        /* A claim that no volume fits is, to Kubernetes, nothing abnormal. */
        bool tells = equal(string_at(event, "type"), "Warning") || about->kind == KIND_CLAIM;
        if (tells && time && message && strcmp(time, latest) >= 0) {
            latest = time;
            *warning = textf(p->cluster, "%.600s", message);
        }
    }
    return STEP_DONE;
}

enum verdict explain_missing_pod(struct pass *p, const struct child *maker, const char *subject)
{
    const char *why;
    TRY(last_warning(p, maker, &why));
    if (!why)
        return STEP_DONE;
    /* A StatefulSet's event begins by saying the same at length. */
    const char *cause = strstr(why, "failed error: ");
    return pass_wait(p, contains(why, " quota") ? REASON_QUOTA : "PodsNotReady",
                     "%s cannot be made: %s", subject,
                     cause ? cause + strlen("failed error: ") : why);
}

/* A claim that has no volume follows the spec, so the spec names its class. */
static enum verdict wait_for_volume(struct pass *p, const struct member *m, const char *why)
{
    const json_t *spec = m->component->spec;
    const char *class = string_at(spec, "claimTemplate", "spec", "storageClassName");
    class = class ? class : string_at(spec, "storage", "className");
    const char *kind = !class    ? "of the default class"
                       : !*class ? "without a class"
                                 : textf(p->cluster, "of class %s", class);
    return pass_wait(p, "PodsNotReady", "pod %s is Pending: no volume %s%s%s", m->name, kind,
                     why ? ": " : "", why ? why : "");
}

static enum verdict wait_for_start(struct pass *p, const struct member *m, const char *state,
                                   const char *why)
{
    bool is_first = !p->blocker.reason;
    pass_wait(p, "PodsNotReady", "pod %s %s%s%s", m->name, state, why ? ": " : "", why ? why : "");
    p->blocker.is_usual |= is_first && !why;
    return STEP_WAIT;
}

enum verdict wait_for_pod(struct pass *p, const struct member *m)
{
    const struct child *pod = m->pod;
    const char *why;
    if (!pod) {
        TRY(explain_missing_pod(p, pass_child(p, KIND_STATEFULSET, m->component->full_name),
                                textf(p->cluster, "pod %s", m->name)));
        return wait_for_start(p, m, "does not exist yet", NULL);
    }
    if (pod->deleting_since_unix)
        return wait_for_start(p, m, "is terminating", NULL);
    if (pod->pod.running)
        return wait_for_start(p, m, "is running but not ready", pod->pod.problem);

    if (m->claim && !m->claim->claim.bound) {
        TRY(last_warning(p, m->claim, &why));
        if (why && !contains(why, "first consumer") && !contains(why, "to be scheduled"))
            return wait_for_volume(p, m, why);
        if (contains(pod->pod.problem, "unbound immediate PersistentVolumeClaims"))
            return wait_for_volume(p, m, NULL);
    }
    why = pod->pod.problem;
    if (!why)
        TRY(last_warning(p, pod, &why));
    return wait_for_start(p, m, pod->pod.phase == POD_PENDING ? "is Pending" : "is failing", why);
}

/* Counts against the wanted number, never against the pods that happen to be listed. */
static enum verdict wait_for_pods(struct pass *p, const struct component *c, int enough, bool ready)
{
    const struct member *missing = NULL;
    int good = 0;
    each_member(m, c) {
        if (m->state != MEMBER_ACTIVE || !member_wants_pod(m))
            continue; /* Operate speaks for a member that comes or goes */
        if (member_is_ready(m) || (!ready && m->pod && m->pod->pod.running))
            good++;
        else if (!missing ||
                 (missing->pod && missing->pod->pod.running && !(m->pod && m->pod->pod.running)))
            missing = m; /* one that is down explains more than one that waits for it */
    }
    return !missing || good >= enough ? STEP_DONE : wait_for_pod(p, missing);
}

enum verdict step_pods_ready(struct pass *p, const struct component *c)
{
    return wait_for_pods(p, c, c->min_ready, true);
}

enum verdict step_pods_running(struct pass *p, const struct component *c)
{
    return wait_for_pods(p, c, c->min_ready, false);
}

enum verdict wait_for_all_pods(struct pass *p)
{
    each_component(c, p->cluster)
        TRY(wait_for_pods(p, c, INT32_MAX, true));
    return STEP_DONE;
}

const struct member *reachable_member(const struct cluster *cluster, const struct role *role)
{
    const struct member *unready = NULL;
    each_component(c, cluster) {
        each_member(m, c) {
            if ((role && c->role != role) || m->state != MEMBER_ACTIVE || !member_is_reachable(m))
                continue;
            if (member_is_ready(m))
                return m;
            unready = unready ? unready : m;
        }
    }
    return unready;
}
