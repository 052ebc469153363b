/* Stopping and starting whole components, for hibernation and for procedures. Disks stay. */
#include "worker/backup/backup.h"
#include "worker/ops/ops.h"
#include "worker/pass/record.h"
#include "worker/steps/steps.h"

/* Never by force: a node that does not answer may still be running it. */
static enum verdict wait_until_stopped(struct pass *p, const struct child *pod)
{
    if (pod->pod.has_grace && pass_has_come(p, pod->deleting_since_unix + 1 * MINUTES))
        return pass_wait(
            p, "Stopping",
            "node %s does not confirm that pod %s has stopped; if the node is gone for good, delete it",
            pod->pod.node, pod->name);
    return pass_wait(p, "Stopping", "pod %s has yet to stop", pod->name);
}

enum verdict stop_component(struct pass *p, const struct component *c)
{
    if (!c->stopped) {
        if (!in_procedure(p, "RecoverQuorum"))
            TRY(await_backup(p));
        json_put(c->record, json_true(), "stopped");
        return record_save(p);
    }
    const struct child *set = pass_child(p, KIND_STATEFULSET, c->full_name);
    if (set && c->member_count && !pass_is_current(p, set))
        return pass_wait(p, "Stopping", "StatefulSet %s has yet to be scaled down", c->full_name);
    each_member(m, c)
        if (m->pod && !m->pod->deleting_since_unix && c->role->workload == POD_GROUPS)
            return pass_delete(p, m->pod, NULL);
    each_member(m, c)
        if (m->pod)
            return wait_until_stopped(p, m->pod);
    return STEP_DONE;
}

enum verdict start_component(struct pass *p, const struct component *c)
{
    if (!c->stopped)
        return STEP_DONE;
    json_put(c->record, NULL, "stopped");
    return record_save(p);
}

enum verdict phase_stop_all(struct pass *p)
{
    for (int i = p->cluster->component_count; i--;)
        TRY(stop_component(p, &p->cluster->components[i]));
    return STEP_DONE;
}

/* All at once: a role's pods may not turn Ready before another's run. */
static enum verdict start_all(struct pass *p)
{
    bool any = false;
    each_component(c, p->cluster) {
        any |= c->stopped;
        json_put(c->record, NULL, "stopped");
    }
    return any ? record_save(p) : STEP_DONE;
}

enum verdict phase_start_all(struct pass *p)
{
    TRY(start_all(p));
    return wait_for_all_pods(p);
}

enum verdict follow_hibernation(struct pass *p)
{
    if (!true_at(p->cluster->spec, "hibernate"))
        return start_all(p);
    if (in_procedure(p, NULL) || is_moving(p->cluster))
        return STEP_DONE; /* what is under way ends first */
    json_put(p->journal, NULL, "restart");
    json_put(p->journal, NULL, "moves");
    return phase_stop_all(p);
}

const struct component *resized_component(const struct pass *p)
{
    return component_named(p->cluster, string_at(p->journal, "component"));
}

enum verdict phase_adopt_count(struct pass *p)
{
    const struct component *c = resized_component(p);
    int wanted = (int)integer_at(p->journal, "replicas");
    TRY(stop_component(p, c));
    if (c->member_count > wanted && c->members[c->member_count - 1].state != MEMBER_DRAINED) {
        for (int i = wanted; i < c->member_count; i++)
            record_set_state(&c->members[i], MEMBER_DRAINED); /* their disks go afterwards */
        return record_save(p);
    }
    for (int i = c->member_count; i < wanted; i++)
        record_add_member(c, MEMBER_ACTIVE);
    return c->member_count < wanted ? record_save(p) : STEP_DONE;
}
