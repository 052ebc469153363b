/* The Converge stage: the engine's table, from the top, and the pruning of what it left out. */
#include "worker/backup/backup.h"
#include "worker/ops/ops.h"
#include "worker/steps/steps.h"

static enum verdict run_step(struct pass *p, const struct step *step, const struct component *c)
{
    pass_enter(p, c ? textf(p->cluster, "%s/%s", c->name, step->name) : step->name, HASH_START);
    enum verdict verdict = pass_leave(p, step->run(p, c));
    return p->preview && verdict == STEP_WAIT ? STEP_DONE : verdict;
}

/* It needs nothing from the rows before it, so it heals whatever becomes of them. */
static bool stands_alone(const struct step *step)
{
    return step->run == step_peer_service || step->run == step_client_service ||
           step->run == step_disruption_budget;
}

void converge(struct pass *p)
{
    static const struct step search = { "search", NULL, step_search };
    static const struct step identity = { "identity", NULL, step_identity };
    static const struct step check_record = { "record", NULL, step_check_record };
    static const struct step network_policy = { "network-policy", NULL, step_network_policy };
    static const struct step pod_monitor = { "pod-monitor", NULL, step_pod_monitor };
    static const struct step find_backup = { "find-backup", NULL, step_find_backup };
    if (run_step(p, &search, NULL) != STEP_DONE || run_step(p, &identity, NULL) != STEP_DONE ||
        run_step(p, &check_record, NULL) != STEP_DONE)
        return;
    p->record_is_checked = true;
    /* First, so that no pod of a new cluster is ever open. */
    bool all_done = run_step(p, &network_policy, NULL) == STEP_DONE;
    if (!all_done && (p->writing || !p->formed))
        return;

    if (run_step(p, &find_backup, NULL) != STEP_DONE)
        return;

    /* Once a cluster has formed, one component's trouble must not keep another from healing. */
    bool held[MAX_COMPONENTS] = { 0 };
    for (const struct step *step = p->cluster->engine->steps; step->name; step++) {
        int count = step->role ? p->cluster->component_count : 1;
        for (int i = 0; i < count; i++) {
            const struct component *c = step->role ? &p->cluster->components[i] : NULL;
            if (c &&
                (c->role != step->role || (held[i] && !stands_alone(step)) || !c->member_count))
                continue;
            if (p->writing && !(step->alongside && pass_is_creating(p)))
                return;
            if (run_step(p, step, c) == STEP_DONE || pass_is_creating(p))
                continue;
            if (p->writing || !p->formed || is_restoring(p->cluster))
                return;
            held[i] |= c != NULL;
            all_done = false;
        }
    }
    if (p->writing || run_step(p, &pod_monitor, NULL) != STEP_DONE)
        return;
    p->converged = all_done && !p->blocker.reason;
    p->formed |= p->converged;
}

static bool is_stray(const struct pass *p, const struct child *child)
{
    if (child->known.wanted_in_pass == p->tenant->passes || child->deleting_since_unix)
        return false;
    /* Claims and the identity have no owner, and the pods of members are for Operate to remove. */
    return child->owner == uid_hash(p->cluster->uid) &&
           !(child->kind == KIND_POD && member_named(p->cluster, child->name)) &&
           !(child->kind == KIND_JOB && (p->journal || json_at(p->status, "backup", "running")));
}

void prune(struct pass *p)
{
    if (!p->converged || p->writing)
        return;
    pass_enter(p, "prune", HASH_START);
    each_child(child, p->tenant) {
        if (!is_stray(p, child))
            continue;
        bool may_be_newer = child->generation > p->cluster->generation;
        if (pass_leave(p, may_be_newer ? require_latest_spec(p) : STEP_DONE) == STEP_DONE)
            pass_delete(p, child, NULL);
        return;
    }
}
