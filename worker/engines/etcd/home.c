/*
 * A copy that started in another namespace would take the place of one of the original's members,
 * so pods start only at home (see pod.c). RecoverQuorum gives a copy new ids and addresses, and so
 * a new home.
 */
#include <endian.h>

#include "worker/engines/etcd/etcd.h"

#define UNKNOWN_HOME "_unknown" /* no namespace has such a name */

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
        ids[i] = htobe64(
            pki_sha1_start(span_of(textf("%s%s", etcd_peer_url(&founder), token_digest(cluster)))));
        qsort(ids, i + 1, sizeof *ids, compare_bytes);
        uint64_t id = pki_sha1_start((struct span){ (const char *)ids, (i + 1) * sizeof *ids });
        if (equal(textf("%lx", id), cluster->record->database_id))
            return true;
    }
    return false;
}

/* For a record of 0.1.0, which names no home. */
struct outcome etcd_note_home(struct pass *p, const struct component *c)
{
    const struct cluster *cluster = cluster_of(p);
    if (!cluster->initialised || cluster->record->facts.home)
        return DONE;
    bool is_home = !cluster->record->database_id || was_founded_here(c);
    each_member(m, c)
        is_home |= m->claim && equal(m->claim->uid, m->record->claim);
    cluster->record->facts.home = is_home ? cluster->namespace : UNKNOWN_HOME;
    return record_save(p);
}

struct outcome etcd_require_home(struct pass *p, const struct component *none)
{
    if (!is_copy(cluster_of(p)))
        return DONE;
    return stalled(REASON_COPIED_DISKS,
                   "the disks are from another namespace, whose members they would dial, so no "
                   "pod starts; to make a cluster of its own, ask for RecoverQuorum with a "
                   "member that was healthy in spec.member");
}
