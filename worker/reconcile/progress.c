/* status.progress. It stands beside the journal, since nothing is decided by it. */
#include "worker/reconcile/stages.h"

static void count_pods(struct pass *p, json_t *progress)
{
    if (!sources_are_current(p)) {
        const json_t *before = json_at(cluster_of(p)->status, "progress");
        json_put(progress, json_share(json_at(before, "pods")), "pods");
        json_put(progress, json_share(json_at(before, "podsDone")), "podsDone");
        return;
    }
    int pods = 0, done = 0;
    each_cluster_member(m, cluster_of(p)) {
        pods += member_wants_pod(m);
        done += member_wants_pod(m) && member_is_ready(m) && !member_is_outdated(p, m);
    }
    json_object_update_new(progress, json_make("{pods: %d, podsDone: %d}", pods, done));
}

json_t *describe_progress(struct pass *p)
{
    if (!cluster_of(p)->record)
        return NULL;
    json_auto_t *progress = json_object();
    const struct phase *phase = procedure_table(p, cluster_of(p)->journal.procedure);
    if (phase)
        json_put(progress, json_array(), "phases");
    for (; phase && phase->name; phase++)
        json_array_append_new(json_at(progress, "phases"), json_string(phase->name));
    if (cluster_of(p)->journal.restart.member)
        count_pods(p, progress);
    return json_object_size(progress) ? json_share(progress) : NULL;
}
