/* Healthy: available, recovered, fully replicated, able to lose a zone, and all servers report. */
#include "worker/engines/foundationdb/foundationdb.h"

/* The best pod to ask: a Ready one that is here to stay, and on another node than `failed`. */
static const struct member *choose_witness(const struct cluster *cluster,
                                           const struct member *failed)
{
    const struct member *best = NULL;
    int best_score = -1;
    each_cluster_member(m, cluster) {
        if (m == failed || !member_is_reachable(m))
            continue;
        int score = 4 * member_is_ready(m) + 2 * (m->state == MEMBER_ACTIVE) +
                    (failed && !equal(m->pod->pod.node, failed->pod->pod.node));
        if (score > best_score) {
            best = m;
            best_score = score;
        }
    }
    return best;
}

/* Bad news may be one pod's fault, or come of haste, so it takes a second and patient opinion. */
static struct outcome ask_around(struct pass *p, struct fdb_status *status,
                                 const struct member **via)
{
    *status = (struct fdb_status){ .error = "no pod can be asked" };
    if (!(*via = choose_witness(cluster_of(p), NULL)))
        return DONE;
    TRY(fdb_ask_status(p, *via, FDB_BRIEFLY, status));
    if (status->available || status->unconfigured)
        return DONE;

    const struct member *other = choose_witness(cluster_of(p), *via);
    other = other ? other : *via;
    struct fdb_status seen;
    TRY(fdb_ask_status(p, other, FDB_PATIENTLY, &seen));
    if (seen.document || (!status->document && !status->outage)) {
        *status = seen;
        *via = other;
    }
    return DONE;
}

static void judge_group(const struct fdb_status *status, const struct member *m,
                        struct health *health)
{
    const char *group_id = fdb_group_id(m);
    struct fdb_group group = fdb_read_group(status, group_id);
    int servers = fdb_layout_of(m).servers;
    bool has_claim = m->component->role->data.name;
    const char *id = !has_claim   ? group_id
                     : group.disk ? textf("%s/%.32s", group_id, group.disk)
                                  : NULL;
    bool is_excluded = fdb_is_excluded(status, group_id);
    bool is_lost = m->id && id && !equal(m->id, id);
    bool is_whole = group.servers >= servers;

    const char *fault = is_lost          ? "has an empty disk in place of its own"
                        : !group.servers ? "does not report to the database"
                        : !is_whole      ? "has servers that do not report to the database"
                        : is_excluded || group.excluded ? "is excluded"
                                                        : NULL;
    if (fault && m->state != MEMBER_DRAINING)
        health_complain(health, "%s %s", m->name, fault);
    struct member_health *noted = health_note_member(health, m);
    noted->id = id;
    noted->healthy = !fault;
    noted->leader = group.is_controller;
    noted->lost = is_lost;
    *noted->findings = (struct member_findings){
        .zone = group.zone ? textf("%.253s", group.zone) : NULL,
        .excluded = is_excluded,
        .idle = status->roles_are_known && group.excluded == group.servers && !group.roles,
    };
}

struct outcome fdb_observe(struct pass *p, struct health *health)
{
    struct fdb_status status;
    const struct member *via = NULL;
    TRY(ask_around(p, &status, &via));
    if (!status.available) {
        health->availability = status.outage ? UNAVAILABLE : AVAILABILITY_UNKNOWN;
        health_complain(health, "%s", status.outage ? status.outage : status.error);
        return DONE;
    }

    health->availability = AVAILABLE;
    health->outage = status.refusal;
    each_cluster_member(m, cluster_of(p))
        if (member_wants_pod(m))
            judge_group(&status, m, health);
    if (status.weakness)
        health_complain(health, "%s", status.weakness);
    *health->findings =
        (struct findings){ via->name, status.connection, status.weakness,
                           fdb_configuration_of(&status), status.seconds_since_recovery };
    return DONE;
}
