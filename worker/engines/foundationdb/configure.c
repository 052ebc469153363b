/* Creates the database, once, and then keeps its configuration as the spec wants it. */
#include "worker/engines/foundationdb/foundationdb.h"

#define CALM_BEFORE_CONFIGURE (1 * MINUTES)
#define COUNTS "logs=%d commit_proxies=%d grv_proxies=%d resolvers=%d"

/* As `configure` takes it. */
static const char *wanted_configuration(const struct cluster *cluster, const char *storage_engine)
{
    const struct settings *wanted = cluster->settings;
    int copies = (int)wanted->copies;
    /* A spare log group stands by for each zone that may fail. */
    int log_groups = MAX(replicas_of(cluster, &fdb_log) - (copies - 1), copies);
    return textf("%s%s " COUNTS, fdb_modes[copies], storage_engine,
                 log_groups * wanted->log_servers, wanted->commit_proxies, wanted->grv_proxies,
                 wanted->resolvers);
}

const char *fdb_configuration_of(const struct fdb_status *status)
{
    const json_t *given = json_at(status->document, "cluster", "configuration");
    const char *mode = string_at(given, "redundancy_mode");
    return textf("%s " COUNTS, is_listed(fdb_modes, mode) ? mode : "", fdb_count(given, "logs"),
                 fdb_count(given, "commit_proxies"), fdb_count(given, "grv_proxies"),
                 fdb_count(given, "resolvers"));
}

bool fdb_is_configured(const struct cluster *cluster)
{
    return equal(cluster->health.findings->configuration, wanted_configuration(cluster, ""));
}

/*
 * The status and the command are calls of one round, and no round begins while a call is out. So a
 * status that finds no database was always asked for after the last attempt had ended. Once the
 * creation is recorded, `new` is never sent again: to coordinators that lost their state it means
 * empty.
 */
static struct outcome create_database(struct pass *p, const struct member *via)
{
    if (cluster_of(p)->health.availability == AVAILABLE)
        return record_initialised(p);
    TRY(pass_await_calls(p));
    struct fdb_status status;
    TRY(fdb_ask_status(p, via, FDB_BRIEFLY, &status));
    if (status.available)
        return record_initialised(p);
    if (!status.unconfigured)
        return waiting(REASON_INITIALIZING, "the database cannot be created yet: %s",
                       status.outage ? status.outage : status.error);

    const struct answer *answer;
    const char *command = textf("configure new %s", wanted_configuration(cluster_of(p), " ssd-2"));
    TRY(fdb_command(p, via, command, &answer));
    if (contains(answer->body, "Database created") ||
        contains(answer->errors, "Database already exists"))
        return record_initialised(p);
    return waiting(REASON_INITIALIZING, "%s: %s", command, answer_summary(answer));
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
    const struct cluster *cluster = cluster_of(p);
    const struct member *via = reachable_member(cluster, NULL);
    if (!via)
        return DONE;
    if (!cluster->initialised)
        return create_database(p, via);
    if (cluster->health.availability != AVAILABLE || fdb_is_configured(cluster))
        return DONE;
    if (is_growing(cluster))
        return DONE; /* Operate speaks for the groups that the new configuration needs */
    TRY(fdb_require_calm(p, CALM_BEFORE_CONFIGURE));
    TRY(fdb_contact(p, &via));

    const struct answer *answer;
    const char *command = textf("configure %s", wanted_configuration(cluster, ""));
    pass_pause(p, 3 * SECONDS); /* to spare the database; repeating it does no harm */
    TRY(fdb_command(p, via, command, &answer));
    /* Only the next status tells if it worked. */
    return waiting(REASON_CONFIGURING, "%s: %s", command, answer_summary(answer));
}
