/*
 * A member's disk holds its id and the addresses of its peers, and those name a namespace. A copy
 * that started in another would dial the original, with certificates that are valid there, and take
 * the place of one of its members. So the fact `home` says where the disks belong, and pods start
 * only there (see pod.c). RecoverQuorum gives a copy new ids and addresses, and so a new home.
 */
#include <endian.h>

#include "worker/engines/etcd/etcd.h"

#define UNKNOWN_HOME "_unknown" /* no namespace has such a name */

const char *etcd_home(const struct cluster *cluster)
{
    return cluster->facts->home ? cluster->facts->home : cluster->namespace;
}

bool etcd_is_copy(const struct cluster *cluster)
{
    return !equal(etcd_home(cluster), cluster->namespace);
}

static int compare_bytes(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(uint64_t));
}

/* etcd makes a founder's id of its URL and the token, and the cluster's of its founders' ids. */
static bool was_founded_here(const struct component *c)
{
    const struct cluster *cluster = c->cluster;
    uint64_t ids[ETCD_MOST_MEMBERS];
    for (int i = 0; i < ETCD_MOST_MEMBERS; i++) {
        struct member founder = { .component = c,
                                  .ordinal = i,
                                  .name = textf("%s-%d", c->full_name, i) };
        ids[i] = htobe64(pki_sha1_start(
            span_of(textf("%s%s", etcd_peer_url(&founder), etcd_cluster_token(cluster)))));
        qsort(ids, i + 1, sizeof *ids, compare_bytes);
        uint64_t id = pki_sha1_start((struct span){ (const char *)ids, (i + 1) * sizeof *ids });
        if (equal(textf("%lx", id), cluster->record->database_id))
            return true;
    }
    return false;
}

/* A new cluster has it from its first quorum. This is for records from before the fact. */
struct outcome etcd_note_home(struct pass *p, const struct component *c)
{
    const struct cluster *cluster = cluster_of(p);
    if (!cluster->initialised || cluster->facts->home)
        return DONE;
    bool is_home = !cluster->record->database_id || was_founded_here(c);
    each_member(m, c)
        is_home |= m->claim && equal(m->claim->uid, m->record->claim);
    cluster->facts->home = is_home ? cluster->namespace : UNKNOWN_HOME;
    return record_save(p);
}

struct outcome etcd_require_home(struct pass *p, const struct component *none)
{
    if (!etcd_is_copy(cluster_of(p)))
        return DONE;
    return stalled(REASON_COPIED_DISKS,
                   "the disks are from another namespace, whose members they would dial, so no "
                   "pod starts; to make a cluster of its own, ask for RecoverQuorum with a "
                   "member that was healthy in spec.member");
}
