/* Creates the database, once, and then keeps its configuration as the spec wants it. */
#include "worker/engines/foundationdb/foundationdb.h"

#define CALM_BEFORE_CONFIGURE (1 * MINUTES)

const char *fdb_wanted_redundancy(const struct cluster *cluster)
{
    const char *mode = string_at(cluster->settings, "redundancyMode");
    return fdb_copies(mode) ? mode : "double";
}

static int setting(const struct cluster *cluster, const char *name, int otherwise)
{
    json_int_t given = integer_at(cluster->settings, name);
    return given ? (int)given : otherwise;
}

/* The counts go by the names that `configure` and the status both use. */
static const json_t *wanted_configuration(const struct cluster *cluster)
{
    int copies = fdb_copies(fdb_wanted_redundancy(cluster));
    /* A spare log group stands by for each zone that may fail. */
    int log_groups = MAX(replicas_of(cluster, &fdb_log) - (copies - 1), copies);
    int logs = log_groups * setting(cluster, "logServersPerPod", 1);
    return keep(json_make("{copies: %d, logs: %d, commit_proxies: %d, grv_proxies: %d,"
                          " resolvers: %d}",
                          copies, logs, setting(cluster, "commitProxies", 2),
                          setting(cluster, "grvProxies", 1), setting(cluster, "resolvers", 1)));
}

bool fdb_is_configured(const struct pass *p)
{
    const json_t *wanted = wanted_configuration(cluster_of(p));
    each_field(name, count, wanted)
        if (json_number_value(json_at(p->health.facts, "configuration", name)) !=
            json_number_value(count))
            return false;
    return true;
}

static const char *configure_command(const struct cluster *cluster, bool is_new)
{
    struct buffer command = { 0 };
    buffer_printf(&command, is_new ? "configure new %s ssd-2" : "configure %s",
                  fdb_wanted_redundancy(cluster));
    const json_t *wanted = wanted_configuration(cluster);
    each_field(name, count, wanted)
        if (!equal(name, "copies"))
            buffer_printf(&command, " %s=%d", name, (int)json_integer_value(count));
    return keep_text(buffer_take(&command));
}

/*
 * The status and the command are calls of one round, and no round begins while a call is out. So a
 * status that finds no database was always asked for after the last attempt had ended. Once the
 * creation is recorded, `new` is never sent again: to coordinators that lost their state it means
 * empty.
 */
static struct outcome create_database(struct pass *p, const struct member *via)
{
    if (p->health.availability == AVAILABLE)
        return record_initialised(p);
    TRY(pass_await_calls(p));
    struct fdb_status status;
    TRY(fdb_glance(p, via, &status));
    if (status.available)
        return record_initialised(p);
    if (!status.unconfigured)
        return waiting(REASON_INITIALIZING, "the database cannot be created yet: %s",
                       status.outage ? status.outage : status.error);

    const struct answer *answer;
    const char *command = configure_command(cluster_of(p), true);
    TRY(fdb_command(p, via, command, &answer));
    if (contains(answer->body, "Database created") ||
        contains(answer->errors, "Database already exists"))
        return record_initialised(p);
    return waiting(REASON_INITIALIZING, "%s: %s", command, answer_summary(p, answer));
}

/* Only the next status tells if it worked. */
static struct outcome reconfigure(struct pass *p, const struct member *via)
{
    const struct answer *answer;
    const char *command = configure_command(cluster_of(p), false);
    p->pause = MAX(p->pause, 3 * SECONDS); /* to spare the database; repeating it does no harm */
    TRY(fdb_command(p, via, command, &answer));
    return waiting(REASON_CONFIGURING, "%s: %s", command, answer_summary(p, answer));
}

static bool is_growing(const struct cluster *cluster)
{
    each_component(c, cluster) {
        int active = 0;
        each_member(m, c)
            active += m->state == MEMBER_ACTIVE;
        if (active < c->replicas)
            return true;
    }
    return false;
}

struct outcome fdb_step_configure(struct pass *p, const struct component *none)
{
    const struct member *via = reachable_member(cluster_of(p), NULL);
    if (!via)
        return DONE;
    if (!cluster_of(p)->initialised)
        return create_database(p, via);
    if (p->health.availability != AVAILABLE || fdb_is_configured(p))
        return DONE;
    if (is_growing(cluster_of(p)))
        return DONE; /* Operate speaks for the groups that the new configuration needs */
    TRY(fdb_require_calm(p, CALM_BEFORE_CONFIGURE));
    TRY(fdb_contact(p, &via));
    return reconfigure(p, via);
}
