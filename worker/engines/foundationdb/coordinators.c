/* Coordinators are named by DNS, so that the cluster file outlives every pod's address. */
#include "worker/engines/foundationdb/foundationdb.h"

#define CALM_BEFORE_CHANGE (2 * MINUTES)
#define LAST_RANK 3 /* a log group that is no coordinator yet */

static size_t wanted_count(const struct cluster *cluster)
{
    return 2 * cluster->settings->copies - 1;
}

/* Names are known before pods exist. One component's pods are what the scheduler keeps apart. */
const char *fdb_first_cluster_file(const struct cluster *cluster)
{
    auto_free char *id = pki_sha256_hex(span_of(textf("id %s", cluster->record->token)));
    const char *file = textf("%s:%.32s", keep_text(replace_all(cluster->name, "-", "_")), id);
    size_t count = 0;
    each_cluster_member(m, cluster)
        if (m->component->role->data.name && count < wanted_count(cluster))
            file = textf("%s%c%s", file, count++ ? ',' : '@', fdb_address(m));
    return file;
}

bool fdb_is_coordinator(const char *cluster_file, const struct member *m)
{
    return contains(cluster_file, textf("@%s:", fdb_host(m))) ||
           contains(cluster_file, textf(",%s:", fdb_host(m)));
}

static size_t count_coordinators(const char *cluster_file)
{
    size_t count = 1;
    for (const char *at = cluster_file; (at = strchr(at, ',')); at++)
        count++;
    return count;
}

/* Storage groups where possible: they share a disruption budget, so a drain takes only one. */
static int rank_of(const struct member *m, const char *file)
{
    const struct role *role = m->component->role;
    if (!role->data.name || m->state != MEMBER_ACTIVE || !m->health->healthy)
        return -1;
    return 2 * (role != &fdb_storage) + !fdb_is_coordinator(file, m);
}

/* NULL if the coordinators are as they should be, or if no better ones are to be had. */
static const char *change_command(const struct cluster *cluster)
{
    const char *file = cluster->health.findings->connection, *command = "coordinators";
    const char *const *zones = NULL;
    size_t wanted = wanted_count(cluster);
    bool differs = file && count_coordinators(file) != wanted;
    for (int rank = 0; file && rank <= LAST_RANK; rank++)
        each_cluster_member(m, cluster) {
            const char *zone = m->health->findings->zone;
            if (texts_count(zones) == wanted || !zone || is_listed(zones, zone) ||
                rank_of(m, file) != rank)
                continue;
            zones = texts_with(zones, zone);
            command = textf("%s %s", command, fdb_address(m));
            differs |= !fdb_is_coordinator(file, m);
        }
    return differs && texts_count(zones) == wanted ? command : NULL;
}

/* It exits with 0 even after an error, so only the next status says whether it worked. */
struct outcome fdb_settle_coordinators(struct pass *p)
{
    TRY(require_fresh_health(p));
    const char *command = change_command(cluster_of(p));
    if (!command)
        return DONE;
    const struct member *via;
    const struct answer *answer;
    TRY(fdb_require_calm(p, CALM_BEFORE_CHANGE));
    TRY(fdb_contact(p, &via));
    pass_pause(p, 3 * SECONDS);
    TRY(fdb_command(p, via, command, &answer));
    return waiting(REASON_CHANGING_COORDINATORS, "changing the coordinators: %s",
                   answer_summary(answer));
}

struct outcome fdb_settle_coordinator_count(struct pass *p)
{
    const char *file = cluster_of(p)->health.findings->connection;
    bool is_right = !file || count_coordinators(file) == wanted_count(cluster_of(p));
    return is_right ? DONE : fdb_settle_coordinators(p);
}

/*
 * Servers announce the address that their Service had when they started. If it was made anew, the
 * database may be down for that very reason, and no restart could wait for it to be healthy.
 */
static const struct member *find_misaddressed(struct pass *p)
{
    each_cluster_member(m, cluster_of(p)) {
        const struct child *service = pass_child(p, KIND_SERVICE, m->name);
        if (service && m->pod && service->created_unix > m->pod->created_unix &&
            member_is_outdated(p, m))
            return m;
    }
    return NULL;
}

static struct outcome readdress(struct pass *p)
{
    const struct member *m = find_misaddressed(p);
    return m ? restart_pod_now(p, m) : DONE;
}

/* A coordinator that is only restarting must not be given up for that. */
static bool all_groups_are_healthy(const struct cluster *cluster)
{
    each_cluster_member(m, cluster)
        if (!m->health->healthy)
            return false;
    return true;
}

static struct outcome rebalance(struct pass *p)
{
    TRY(require_fresh_health(p));
    return all_groups_are_healthy(cluster_of(p)) ? fdb_settle_coordinators(p) : DONE;
}

const struct phase fdb_maintenance[] = {
    { "readdress", readdress },
    { "coordinators", rebalance },
    { 0 },
};

bool fdb_needs_maintenance(struct pass *p)
{
    return find_misaddressed(p) ||
           (all_groups_are_healthy(cluster_of(p)) && change_command(cluster_of(p)));
}
