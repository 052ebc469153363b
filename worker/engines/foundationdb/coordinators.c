/* Coordinators are named by DNS, so that the cluster file outlives every pod's address. */
#include "worker/engines/foundationdb/foundationdb.h"

#define CALM_BEFORE_CHANGE (2 * MINUTES)

static size_t wanted_count(const struct cluster *cluster)
{
    return 2 * cluster->settings->copies - 1;
}

/* Names are known before pods exist. One component's pods are what the scheduler keeps apart. */
const char *fdb_first_cluster_file(const struct cluster *cluster)
{
    auto_free char *id = pki_sha256_hex(span_of(textf("id %s", cluster->record->token)));
    struct buffer file = { 0 };
    buffer_printf(&file, "%s:%.32s", cluster->name, id);
    for (char *at = file.data; (at = strchr(at, '-'));)
        *at = '_';
    size_t count = 0;
    each_component(c, cluster)
        each_member(m, c)
            if (c->role->data.name && count < wanted_count(cluster))
                buffer_printf(&file, "%c%s", count++ ? ',' : '@', fdb_address(m));
    return keep_text(buffer_take(&file));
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

/* Adds healthy groups that are here to stay, by zone, and returns how many. */
static size_t choose_among(struct pass *p, const struct role *role, const char *file,
                           bool newcomers, json_t *chosen)
{
    size_t before = json_object_size(chosen);
    each_component(c, cluster_of(p)) {
        each_member(m, c) {
            const char *zone = m->health->findings->zone;
            if (c->role == role && m->state == MEMBER_ACTIVE && zone && m->health->healthy &&
                !json_at(chosen, zone) && fdb_is_coordinator(file, m) != newcomers &&
                json_object_size(chosen) < wanted_count(cluster_of(p)))
                json_put(chosen, json_string(fdb_address(m)), zone);
        }
    }
    return json_object_size(chosen) - before;
}

/* Storage groups where possible: they share a disruption budget, so a drain takes only one. */
static const json_t *choose_coordinators(struct pass *p, const char *file, size_t *kept)
{
    static const struct role *const roles[] = { &fdb_storage, &fdb_log };
    json_t *chosen = keep(json_object());
    *kept = 0;
    for (size_t i = 0; i < ARRAY_LEN(roles); i++) {
        *kept += choose_among(p, roles[i], file, false, chosen);
        choose_among(p, roles[i], file, true, chosen);
    }
    return chosen;
}

/* NULL if the coordinators are as they should be, or if no better ones are to be had. */
static const char *change_command(struct pass *p)
{
    const char *file = cluster_of(p)->health.findings->connection;
    if (!file)
        return NULL;
    size_t kept, wanted = wanted_count(cluster_of(p));
    const json_t *chosen = choose_coordinators(p, file, &kept);
    if (json_object_size(chosen) < wanted || (kept == wanted && count_coordinators(file) == wanted))
        return NULL;
    const char *command = "coordinators";
    each_field(zone, address, chosen)
        command = textf("%s %s", command, json_string_value(address));
    return command;
}

/* It exits with 0 even after an error, so only the next status says whether it worked. */
struct outcome fdb_settle_coordinators(struct pass *p)
{
    TRY(require_fresh_health(p));
    const char *command = change_command(p);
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

/*
 * Servers announce the address that their Service had when they started. If it was made anew, the
 * database may be down for that very reason, and no restart could wait for it to be healthy.
 */
static const struct member *find_misaddressed(struct pass *p)
{
    each_component(c, cluster_of(p)) {
        each_member(m, c) {
            const struct child *service = pass_child(p, KIND_SERVICE, m->name);
            if (service && m->pod && service->created_unix > m->pod->created_unix &&
                member_is_outdated(p, m))
                return m;
        }
    }
    return NULL;
}

static struct outcome readdress(struct pass *p)
{
    const struct member *m = find_misaddressed(p);
    return m ? restart_pod_now(p, m) : DONE;
}

/* A coordinator that is only restarting must not be given up for that. */
static bool all_groups_are_healthy(const struct pass *p)
{
    each_component(c, cluster_of(p))
        each_member(m, c)
            if (!m->health->healthy)
                return false;
    return true;
}

static struct outcome rebalance(struct pass *p)
{
    TRY(require_fresh_health(p));
    return all_groups_are_healthy(p) ? fdb_settle_coordinators(p) : DONE;
}

const struct phase fdb_maintenance[] = {
    { "readdress", readdress },
    { "coordinators", rebalance },
    { 0 },
};

bool fdb_needs_maintenance(struct pass *p)
{
    return find_misaddressed(p) || (all_groups_are_healthy(p) && change_command(p));
}
