/* Waiting for pods, and finding out why they do not come. */
#include "worker/steps/internal.h"

#define PATIENCE (10 * SECONDS) /* before an object's events are worth reading */
#define EVENTS_INTERVAL (20 * SECONDS)

/* Why a pod cannot be made, or a claim bound, is told only in events. NULL: they do not say. */
static struct outcome last_warning(struct pass *p, const struct child *about, const char **warning)
{
    *warning = NULL;
    if (!about || is_preview(p) || !pass_has_come(p, about->created_unix + PATIENCE))
        return DONE;
    const struct answer *answer;
    const char *path = textf("/api/v1/namespaces/%s/events?limit=50&fieldSelector="
                             "involvedObject.uid%%3D%s",
                             cluster_of(p)->namespace, about->uid);
    pass_pause(p, EVENTS_INTERVAL);
    TRY(pass_get(p, path, &answer));
    const char *latest = "";
    each_element(event, json_at(answer_json(answer), "items")) {
        const char *time = string_at(event, "lastTimestamp"),
                   *message = string_at(event, "message");
        /* A claim that no volume fits is, to Kubernetes, nothing abnormal. */
        bool tells = equal(string_at(event, "type"), "Warning") || about->kind == KIND_CLAIM;
        if (tells && time && message && strcmp(time, latest) >= 0) {
            latest = time;
            *warning = textf("%.600s", message);
        }
    }
    return DONE;
}

struct outcome explain_missing_pod(struct pass *p, const struct child *maker, const char *subject)
{
    const char *why;
    TRY(last_warning(p, maker, &why));
    if (!why)
        return DONE;
    /* A StatefulSet's event begins by saying the same at length. */
    const char *cause = strstr(why, "failed error: ");
    return waiting(contains(why, " quota") ? REASON_QUOTA_EXCEEDED : REASON_PODS_NOT_READY,
                   "%s cannot be made: %s", subject,
                   cause ? cause + strlen("failed error: ") : why);
}

/* A claim that has no volume follows the spec, so the spec names its class. */
static struct outcome wait_for_volume(struct pass *p, const struct member *m, const char *why)
{
    const char *class = storage_class_of(m->component->spec);
    const char *kind = !class    ? "of the default class"
                       : !*class ? "without a class"
                                 : textf("of class %s", class);
    return waiting(REASON_PODS_NOT_READY, "pod %s is Pending: no volume %s%s%s", m->name, kind,
                   why ? ": " : "", why ? why : "");
}

static struct outcome wait_for_start(struct pass *p, const struct member *m, const char *state,
                                     const char *why)
{
    struct outcome outcome = waiting(REASON_PODS_NOT_READY, "pod %s %s%s%s", m->name, state,
                                     why ? ": " : "", why ? why : "");
    outcome.is_usual = !why;
    return outcome;
}

struct outcome wait_for_pod(struct pass *p, const struct member *m)
{
    const struct child *pod = m->pod;
    const char *why;
    if (!pod) {
        TRY(explain_missing_pod(p, pass_child(p, KIND_STATEFULSET, m->component->full_name),
                                textf("pod %s", m->name)));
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
        if (pod->pod.lacks_volume)
            return wait_for_volume(p, m, NULL);
    }
    why = pod->pod.problem;
    if (!why)
        TRY(last_warning(p, pod, &why));
    return wait_for_start(p, m, pod->pod.phase == POD_PENDING ? "is Pending" : "is failing", why);
}

/* Counts against the wanted number, never against the pods that happen to be listed. */
static struct outcome wait_for_pods(struct pass *p, const struct component *c, int enough,
                                    bool ready)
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
    return !missing || good >= enough ? DONE : wait_for_pod(p, missing);
}

struct outcome step_pods_ready(struct pass *p, const struct component *c)
{
    return wait_for_pods(p, c, c->spec->min_ready, true);
}

struct outcome step_pods_running(struct pass *p, const struct component *c)
{
    return wait_for_pods(p, c, c->spec->min_ready, false);
}

struct outcome wait_for_all_pods(struct pass *p)
{
    each_component(c, cluster_of(p))
        TRY(wait_for_pods(p, c, INT32_MAX, true));
    return DONE;
}
