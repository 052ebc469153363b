/* Creates the database, once, and then keeps its configuration as the spec wants it. */
#include "worker/engines/foundationdb/foundationdb.h"
#include "worker/pipeline/record.h"
#include "worker/steps/steps.h"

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
    return keep(cluster,
                json_make("{copies: %d, logs: %d, commit_proxies: %d, grv_proxies: %d,"
                          " resolvers: %d}",
                          copies, logs, setting(cluster, "commitProxies", 2),
                          setting(cluster, "grvProxies", 1), setting(cluster, "resolvers", 1)));
}

bool fdb_is_configured(const struct pass *p)
{
    const json_t *wanted = wanted_configuration(p->cluster);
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
    return keep_text(cluster, buffer_take(&command));
}

/* Unless it says that it has created the database, only the next status tells if it worked. */
static enum verdict send_configuration(struct pass *p, const struct member *via, bool is_new)
{
    const struct answer *answer;
    const char *command = configure_command(p->cluster, is_new);
    p->pause = MAX(p->pause, 3 * SECONDS); /* so that the next decision rests on a later status */
    TRY(fdb_command(p, via, command, &answer));
    if (is_new && contains(answer->body, "Database created"))
        return record_initialised(p);
    return pass_wait(p, is_new ? "Initializing" : "Configuring", "%s: %s", command,
                     answer_summary(p, answer));
}

/* Once recorded, `new` is never sent again: to coordinators that lost their state it means empty.
 */
static enum verdict create_database(struct pass *p)
{
    /* A status may take 8 s to come, and one that began before the last attempt says nothing. */
    p->pause = 12 * SECONDS;
    TRY(pass_await_calls(p)); /* not through another pod, while one call is out */
    TRY(require_fresh_health(p));
    if (p->health.availability == AVAILABLE)
        return record_initialised(p);
    const struct member *via = member_named(p->cluster, string_at(p->health.facts, "via"));
    if (!true_at(p->health.facts, "unconfigured") || !via)
        return pass_wait(p, "Initializing", "the database cannot be created yet: %s",
                         p->health.problem);
    return send_configuration(p, via, true);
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

enum verdict fdb_step_configure(struct pass *p, const struct component *none)
{
    if (!reachable_member(p->cluster, NULL))
        return STEP_DONE;
    if (!p->cluster->initialised)
        return create_database(p);
    if (p->health.availability != AVAILABLE || fdb_is_configured(p))
        return STEP_DONE;
    if (is_growing(p->cluster))
        return STEP_DONE; /* Operate speaks for the groups that the new configuration needs */
    const struct member *via;
    TRY(fdb_require_calm(p, CALM_BEFORE_CONFIGURE));
    TRY(fdb_contact(p, &via));
    return send_configuration(p, via, false);
}
