/*
 * FoundationDB's coordinators, exclusions and versions. The servers of a pod act as one.
 *
 *   database: {configuration, connection, excluded: {group: true}, holders: {disk id: {group,
 * class}}} disk:     {id, minor}
 */
#include "tests/unit/world/world.h"

#define LOCALITY "locality_instance_id:"

static const char *variable(const json_t *pod, const char *name)
{
    return string_at(json_find(json_at(main_container(pod), "env"), "name", name), "value");
}

static const char *class_of(const json_t *pod)
{
    return has_role(pod, "storage") ? "storage"
           : has_role(pod, "log")   ? "log"
                                    : component_of_pod(pod);
}

static const char *version_of(const json_t *pod)
{
    return strrchr(string_at(main_container(pod), "image"), ':') + 1;
}

static int minor_of(const json_t *pod)
{
    return version_of(pod)[2] - '0';
}

static bool is_server(const json_t *pod)
{
    return pod_runs(pod) && variable(pod, "FDB_GROUP");
}

static bool is_excluded(const struct world *w, const json_t *pod)
{
    return json_at(w->database, "excluded", variable(pod, "FDB_GROUP"));
}

static bool coordinates(const struct world *w, const json_t *pod)
{
    return contains(string_at(w->database, "connection"), variable(pod, "FDB_DNS_NAME"));
}

static bool holds_data(struct world *w, const json_t *pod)
{
    return json_object_get(json_at(w->database, "holders"), string_at(disk_of(w, pod), "id"));
}

static int live_coordinators(const struct world *w)
{
    int count = 0;
    each_field(name, pod, w->stored[KIND_POD])
        count += is_server(pod) && coordinates(w, pod);
    return count;
}

/* How many may fail before the rest are no majority; negative if they are none now. */
static int spare_coordinators(const struct world *w)
{
    int all = 1;
    for (const char *at = string_at(w->database, "connection"); at && (at = strchr(at, ',')); at++)
        all++;
    return live_coordinators(w) - (all / 2 + 1);
}

static int copies(const struct world *w)
{
    const char *mode = string_at(w->database, "configuration", "redundancy_mode");
    return equal(mode, "single") ? 1 : equal(mode, "triple") ? 3 : 2;
}

static int holders_down(struct world *w)
{
    int down = (int)json_object_size(json_at(w->database, "holders"));
    each_field(name, pod, w->stored[KIND_POD])
        down -= is_server(pod) && holds_data(w, pod);
    return down;
}

static bool is_available(struct world *w)
{
    return json_at(w->database, "configuration") && spare_coordinators(w) >= 0 &&
           holders_down(w) < copies(w);
}

static bool start(struct world *w, const json_t *pod)
{
    json_t *disk = disk_of(w, pod);
    each_field(name, other, w->stored[KIND_POD])
        if (json_at(w->database, "configuration") && is_server(other) &&
            minor_of(other) != minor_of(pod))
            world_fail(w, "%s starts beside another minor version", name_of(pod));
    if (json_at(w->database, "configuration") && integer_at(disk, "minor") > minor_of(pod))
        world_fail(w, "%s starts on the files of a later version", name_of(pod));
    if (disk)
        json_object_update_new(disk, json_make("{id: %s, minor: %d}",
                                               string_at(claim_of(w, pod), "metadata", "uid"),
                                               minor_of(pod)));
    const char *seed = string_at(stored(w, KIND_CONFIG_MAP, "db-storage"), "data", "fdb.cluster");
    if (seed && !json_at(w->database, "connection"))
        json_put(w->database, json_string(seed), "connection");
    return true;
}

static bool is_ready(struct world *w, const json_t *pod)
{
    return true;
}

static int takers(const struct world *w, const char *class)
{
    int count = 0;
    each_field(name, pod, w->stored[KIND_POD])
        count += is_server(pod) && equal(class_of(pod), class) && !is_excluded(w, pod);
    return count;
}

/* Data distribution copies what a lost disk held even if nobody excludes it, here very late. */
static bool is_given_up(struct world *w, const char *id, json_t *holder)
{
    each_field(name, claim, w->stored[KIND_CLAIM])
        if (equal(string_at(claim, "metadata", "uid"), id))
            return false;
    if (!json_at(holder, "lostAt"))
        json_put(holder, json_integer(w->now.boot), "lostAt");
    return w->now.boot >= integer_at(holder, "lostAt") + 5 * MINUTES;
}

static void tick(struct world *w)
{
    if (!is_available(w))
        return;
    each_field(name, pod, w->stored[KIND_POD])
        if (is_server(pod) && disk_of(w, pod) && !is_excluded(w, pod))
            json_put(w->database,
                     json_make("{group: %s, class: %s}", variable(pod, "FDB_GROUP"), class_of(pod)),
                     "holders", string_at(disk_of(w, pod), "id"));
    json_auto_t *holders = json_copy(json_at(w->database, "holders"));
    each_field(id, holder, holders)
        if ((json_at(w->database, "excluded", string_at(holder, "group")) ||
             is_given_up(w, id, holder)) &&
            takers(w, string_at(holder, "class")) >= copies(w) && !world_random(w, 3))
            json_put(w->database, NULL, "holders", id);
}

static json_t *processes(struct world *w)
{
    json_t *all = json_object();
    each_field(name, pod, w->stored[KIND_POD]) {
        each_element(port, is_server(pod) ? json_at(main_container(pod), "ports") : NULL) {
            auto_free char *key = format("%s/%zu", name, port_index);
            bool is_coordinator = !port_index && coordinates(w, pod);
            json_put(all,
                     json_make("{excluded: %p, roles: [%p, %p],"
                               " locality: {instance_id: %s, zoneid: %s, processid: %s}}",
                               json_boolean(is_excluded(w, pod)),
                               holds_data(w, pod) ? json_make("{role: %s}", class_of(pod)) : NULL,
                               is_coordinator ? json_make("{role: coordinator}") : NULL,
                               variable(pod, "FDB_GROUP"), name, string_at(disk_of(w, pod), "id")),
                     key);
        }
    }
    return all;
}

static json_t *cluster_status(struct world *w)
{
    if (!json_at(w->database, "configuration"))
        return json_make("{layers: {_error: configurationMissing}}");
    if (!is_available(w))
        return NULL;
    json_t *configuration = json_deep_copy(json_at(w->database, "configuration"));
    json_t *excluded = json_array();
    each_field(group, value, json_at(w->database, "excluded"))
        json_array_append_new(excluded, json_make("{locality: '" LOCALITY "%s'}", group));
    json_put(configuration, excluded, "excluded_servers");
    int left = copies(w) - holders_down(w);
    return json_make(
        "{configuration: %p, connection_string: %s, processes: %p,"
        " recovery_state: {name: fully_recovered, active_generations: 1,"
        "                  seconds_since_last_recovered: 600},"
        " data: {state: {healthy: true}, team_trackers: [{state: {min_replicas_remaining: %d}}]},"
        " fault_tolerance: {max_zone_failures_without_losing_data: %d,"
        "                   max_zone_failures_without_losing_availability: %d}}",
        configuration, string_at(w->database, "connection"), processes(w), left, left - 1,
        spare_coordinators(w));
}

static void print_status(struct world *w, struct model_reply *reply)
{
    json_auto_t *status = json_make(
        "{client: {database_status: {available: %p}, coordinators: {quorum_reachable: %p}},"
        " cluster: %p}",
        json_boolean(is_available(w)), json_boolean(spare_coordinators(w) >= 0), cluster_status(w));
    auto_free char *text = json_text(status);
    buffer_add_text(&reply->body, text);
}

static void configure(struct world *w, const char *command)
{
    static const char *const counts[] = { "logs", "commit_proxies", "grv_proxies", "resolvers" };
    static const char *const modes[] = { "single", "double", "triple" };
    for (size_t i = 0; i < ARRAY_LEN(modes); i++)
        if (contains(command, modes[i]))
            json_put(w->database, json_string(modes[i]), "configuration", "redundancy_mode");
    for (size_t i = 0; i < ARRAY_LEN(counts); i++)
        json_put(w->database,
                 json_integer(strtol(strstr(command, counts[i]) + strlen(counts[i]) + 1, NULL, 10)),
                 "configuration", counts[i]);
}

static void change_coordinators(struct world *w, const char *addresses)
{
    auto_free char *connection = format("db:%032lx@%s", w->version, addresses);
    for (char *at = connection; (at = strchr(at, ' '));)
        *at = ',';
    json_put(w->database, json_string(connection), "connection");
}

static bool group_holds_data(const struct world *w, const char *group)
{
    each_field(id, holder, json_at(w->database, "holders"))
        if (equal(string_at(holder, "group"), group))
            return true;
    return false;
}

/* False: fdbcli fails, or runs into its timeout. */
static bool run_command(struct world *w, const char *command)
{
    const char *group = contains(command, LOCALITY) ? strchr(command, ':') + 1 : NULL;
    bool is_new = starts_with(command, "configure new ");
    if (is_new && json_at(w->database, "configuration"))
        world_fail(w, "configure new is sent a second time");
    if (is_new ? spare_coordinators(w) < 0 : !is_available(w))
        return false;
    if (starts_with(command, "configure "))
        configure(w, command);
    else if (starts_with(command, "coordinators "))
        change_coordinators(w, strchr(command, ' ') + 1);
    else if (group)
        json_put(w->database, starts_with(command, "exclude ") ? json_true() : NULL, "excluded",
                 group);
    else
        world_fail(w, "unknown command %s", command);
    return !starts_with(command, "exclude " LOCALITY) || !group_holds_data(w, group);
}

static void call(struct world *w, const json_t *pod, const struct request *request,
                 struct model_reply *reply)
{
    char *const *last = request->exec.argv;
    while (last[1])
        last++;
    if (equal(*last, "status json")) {
        print_status(w, reply);
        reply->status = 0;
        return;
    }
    reply->status = !run_command(w, *last);
    world_note(w, "fdbcli %.80s: %d", *last, reply->status);
}

static bool run_job(struct world *w, const json_t *pod_spec, struct buffer *log)
{
    json_auto_t *pod = json_make("{spec: %p}", json_share(pod_spec));
    buffer_printf(log, "FoundationDB (v%s)\n", version_of(pod));
    return true;
}

static bool needs_disk(struct world *w, const json_t *disk)
{
    return json_object_get(json_at(w->database, "holders"), string_at(disk, "id"));
}

static bool can_lose_disk(struct world *w)
{
    return !holders_down(w);
}

const struct model foundationdb_model = {
    .spec = "{\"engine\": \"foundationdb\", \"version\": \"7.3.69\", \"components\":"
            " {\"log\": {\"replicas\": 2}, \"stateless\": {\"replicas\": 0}}}",
    .versions = (const char *const[]){ "7.3.69", "7.4.5", "7.4.6", NULL },
    .scalable =
        (const struct scalable[]){
            { "storage", 3, 4 }, { "log", 2, 4 }, { "stateless", 0, 1 }, { 0 } },
    .start = start,
    .is_ready = is_ready,
    .tick = tick,
    .call = call,
    .run_job = run_job,
    .seeds = 8,
    .needs_disk = needs_disk,
    .can_lose_disk = can_lose_disk,
};
