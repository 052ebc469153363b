/* How members are, by their pods. */
#include "worker/cache/child.h"

bool member_is_ready(const struct member *member)
{
    return member->pod && member->pod->pod.ready;
}

bool member_is_reachable(const struct member *member)
{
    const struct child *pod = member->pod;
    return pod && pod->pod.running && !is_empty(pod->pod.ip) && !pod->deleting_since_unix;
}

bool member_has_new_disk(const struct member *m)
{
    return m->record->claim && m->claim && !equal(m->record->claim, m->claim->uid);
}

int count_ready(const struct component *c)
{
    int ready = 0;
    each_member(m, c)
        ready += member_is_ready(m);
    return ready;
}

bool has_ready_member(const struct component *c)
{
    return count_ready(c) > 0;
}

const struct member *leader_of(const struct component *c)
{
    each_member(m, c)
        if (m->health->leader)
            return m;
    return NULL;
}

const struct member *reachable_member(const struct cluster *cluster, const struct role *role)
{
    const struct member *unready = NULL;
    each_cluster_member(m, cluster) {
        if ((role && m->component->role != role) || m->state != MEMBER_ACTIVE ||
            !member_is_reachable(m))
            continue;
        if (member_is_ready(m))
            return m;
        unready = unready ? unready : m;
    }
    return unready;
}
