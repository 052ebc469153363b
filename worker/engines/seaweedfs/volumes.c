/*
 * How a volume server leaves: its volumes move away, it is fenced so that it gets no new ones, and
 * those that came meanwhile are copied from their other holders and compared with what it has.
 */
#include "worker/engines/seaweedfs/volumes.h"

#define EVACUATE "evacuate"
#define FENCE "fence"
#define RESTART_TIME (5 * MINUTES)

static struct outcome require_all_copies(struct pass *p, const struct member *m)
{
    TRY(seaweed_move_volumes(p, NULL));
    if (!cluster_of(p)->health.findings->lacking)
        return DONE;
    if (cluster_of(p)->health.findings->can_repair)
        return waiting(REASON_PROGRESSING, "without %s, copies are missing", m->name);
    return waiting(REASON_NO_ROOM, "without %s, copies are missing and have nowhere to go",
                   m->name);
}

/* Only then does the topology show every copy that `m` does not hold. */
static struct outcome require_others_listed(struct pass *p, const struct member *m)
{
    TRY(require_available(p));
    if (!cluster_of(p)->health.findings->has_topology)
        return require_healthy(p); /* says why the topology is unknown */
    const struct member *absent = seaweed_absent_server(p, m);
    return absent ? waiting(REASON_UNHEALTHY, "the masters do not list %s", absent->name) : DONE;
}

/* This command would move volumes too, and not safely, so it runs only once they are gone. */
static struct outcome evacuate_shards(struct pass *p, const struct member *m)
{
    return seaweed_run_shell(p, EVACUATE,
                             textf("volumeServer.evacuate -node %s -apply", member_address(m)),
                             12 * HOURS, textf("%s still holds erasure shards", m->name));
}

/* A fenced server gets no new volumes. Its own status omits EC shards, hence the note. */
static struct outcome fence(struct pass *p, const struct member *m)
{
    cluster_of(p)->journal.notes->seen_empty = m->pod->uid;
    TRY(journal_save(p));
    return seaweed_run_shell(p, FENCE,
                             textf("volumeServer.leave -node %s -apply", member_address(m)),
                             2 * MINUTES, textf("the masters still list %s", m->name));
}

static struct outcome ask_if_fenced(struct pass *p, const struct member *m, bool *fenced)
{
    const struct answer *answer;
    TRY(seaweed_get(p, m, "/healthz", &answer));
    *fenced = !answer->failure && answer->status == 503;
    return DONE;
}

/* Nothing but a restart takes a fence back. */
static struct outcome lift_fence(struct pass *p, const struct member *m)
{
    struct facts *facts = cluster_of(p)->facts;
    if (!m->health->healthy && !is_listed(facts->last_copies, m->name))
        facts->last_copies = texts_with(facts->last_copies, m->name); /* until it is listed again */
    m->record->restart = m->pod->uid;
    TRY(record_save(p));
    TRY(restart_pod_now(p, m));
    return waiting(REASON_PROGRESSING, "%s must restart to take volumes again", m->name);
}

/* No deletion reaches a fenced server, so it is enough that the others took the same writes. */
static bool is_covered(const struct topology *topology, const struct copy *copies)
{
    each_link(copy, copies) {
        const struct volume *volume = topology_volume_of(topology, copy->id);
        if (!volume || !volume->own)
            return false;
        each_link(other, volume->own)
            if (!copies_count_alike(other, copy) &&
                (other->writes != copy->writes || other->size != copy->size ||
                 other->vacuums != copy->vacuums))
                return false;
    }
    return true;
}

static struct outcome prove_dispensable(struct pass *p, const struct member *m)
{
    bool fenced;
    TRY(ask_if_fenced(p, m, &fenced));
    if (!fenced) /* unlisted is not empty */
        return waiting(REASON_UNHEALTHY, "the masters do not list %s", m->name);
    if (!equal(cluster_of(p)->journal.notes->seen_empty, m->pod->uid))
        return lift_fence(p, m);
    /* After this, whatever it still has takes no writes, and so can be compared. */
    TRY(require_all_copies(p, m));

    struct inventory own;
    TRY(seaweed_ask_server(p, m, &own));
    struct topology topology;
    TRY(seaweed_survey(p, &topology));
    return is_covered(&topology, own.copies) ? DONE : lift_fence(p, m);
}

static struct outcome empty_running_server(struct pass *p, const struct member *m)
{
    TRY(pass_await_job(p, EVACUATE));
    TRY(pass_await_job(p, FENCE));
    TRY(require_others_listed(p, m));
    if (!m->health->healthy)
        return prove_dispensable(p, m);
    if (m->health->findings->stuck)
        return stalled(REASON_NO_ROOM,
                       "the volumes of %s have nowhere to go; add a volume server first", m->name);
    TRY(seaweed_move_volumes(p, m));
    return m->health->findings->has_shards ? evacuate_shards(p, m) : fence(p, m);
}

static bool may_be_irreplaceable(const struct member *m)
{
    const struct cluster *cluster = m->component->cluster;
    const struct child *claim = m->claim;
    bool has_disk =
        claim && claim->claim.bound && !claim->claim.lost && !claim->deleting_since_unix;
    return has_disk && (is_listed(cluster->facts->last_copies, m->name) ||
                        copies_of(seaweed_replication(cluster)) == 1);
}

static struct outcome require_dispensable(struct pass *p, const struct member *m)
{
    TRY(require_others_listed(p, m));
    if (m->health->healthy)
        return waiting(REASON_PROGRESSING, "the masters still list %s", m->name);
    if (!may_be_irreplaceable(m))
        return DONE;

    millis since = m->pod ? MAX(pod_unready_since(&m->pod->pod), m->pod->deleting_since_unix) : 0;
    bool may_be_restarting = !m->pod || !pass_has_come(p, since + pass_settling(p, RESTART_TIME));
    return BECAUSE(may_be_restarting ? OUTCOME_WAITING : OUTCOME_STALLED, REASON_LAST_COPY,
                   "%s is down and may hold the only copy of a volume; bring it back, or "
                   "delete claim %s to give that up",
                   m->name, m->claim->name);
}

static struct outcome drain(struct pass *p, const struct member *m)
{
    if (member_is_reachable(m))
        return empty_running_server(p, m);
    TRY(require_dispensable(p, m));
    return require_all_copies(p, m);
}

static struct outcome undrain(struct pass *p, const struct member *m)
{
    TRY(pass_await_job(p, FENCE));
    bool fenced;
    TRY(ask_if_fenced(p, m, &fenced));
    return fenced ? lift_fence(p, m) : DONE;
}

static struct outcome evict(struct pass *p, const struct member *m)
{
    if (member_is_reachable(m))
        return m->record->requested ? empty_running_server(p, m)
                                    : waiting(REASON_PROGRESSING, "%s is running again", m->name);
    TRY(require_dispensable(p, m));
    /* Copies that have no place on the others will have one on its successor. */
    return seaweed_move_volumes(p, NULL);
}

const struct member_ops seaweed_volume_ops = {
    .joined = seaweed_await_member,
    .drain = drain,
    .undrain = undrain,
    .evict = evict,
};

/* A server that is only away brings its copies back itself. */
static bool can_tidy(struct pass *p)
{
    return seaweed_has_chores(p) && !seaweed_absent_server(p, NULL);
}

bool seaweed_needs_maintenance(struct pass *p)
{
    return can_tidy(p) || seaweed_has_expired_seals(p);
}

struct outcome seaweed_repair(struct pass *p)
{
    if (!cluster_of(p)->health.current)
        return require_fresh_health(p);
    if (can_tidy(p))
        return seaweed_tidy_volumes(p);
    seaweed_enter_turn(p);
    return seaweed_lift_seals(p);
}

const struct phase seaweed_maintenance[] = {
    { "restore-copies", seaweed_repair },
    { 0 },
};
