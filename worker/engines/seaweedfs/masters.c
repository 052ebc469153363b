/* Masters read their peers only when they start, so their number changes with all of them stopped.
 */
#include "worker/engines/seaweedfs/seaweedfs.h"

/* The watch may have shown a pod's end and not yet its successor, which has the old peers. */
static struct outcome stop_masters(struct pass *p)
{
    const struct component *c = resized_component(p);
    TRY(stop_component(p, c));
    each_member(m, c) {
        const struct answer *pod;
        TRY(pass_get(p, child_path(p, KIND_POD, m->name), &pod));
        if (pod->status != 404)
            return waiting(REASON_STOPPING, "pod %s may not have stopped", m->name);
    }
    return DONE;
}

static struct outcome start_masters(struct pass *p)
{
    return start_component(p, resized_component(p));
}

static struct outcome await_leader(struct pass *p)
{
    const struct component *c = resized_component(p);
    TRY(require_fresh_health(p));
    /* If the new masters never come there is no majority, and only going back can bring one. */
    bool is_taken_back = c->replicas < c->member_count && component_pod_count(c) == c->member_count;
    if (cluster_of(p)->health.availability != AVAILABLE && is_taken_back)
        return begin_resize(p, c);
    return require_available(p);
}

/* An empty master copies all that it needs from the leader. */
static struct outcome evict(struct pass *p, const struct member *m)
{
    const struct component *c = m->component;
    if (c->member_count == 1)
        return stalled(REASON_REFUSED, "%s is the only master; add two more first", m->name);
    TRY(require_available(p));
    int others = 0;
    each_member(other, c)
        others += other != m && other->health->healthy;
    if (2 * others <= c->member_count)
        return waiting(REASON_UNHEALTHY, "the masters would have no majority without %s", m->name);
    return DONE;
}

const struct member_ops seaweed_master_ops = {
    .joined = seaweed_await_member,
    .evict = evict,
    .resize =
        (const struct phase[]){
            { "stop", stop_masters },
            { "adopt-count", phase_adopt_count },
            { "start", start_masters },
            { "elect", await_leader },
            { 0 },
        },
};
