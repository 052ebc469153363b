#include "worker/engines/foundationdb/status.h"

#define ALPHANUMERICS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define LONGEST_CONNECTION 4096

const char *const fdb_modes[] = { "", "single", "double", "triple", NULL };

json_t *fdb_parse_output(const char *output)
{
    const char *start = starts_with(output, "{") ? output : strstr(output, "\n{");
    /* Counters may exceed what a JSON integer holds here. */
    return start ? json_loads(start, JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL, NULL) : NULL;
}

int fdb_count(const json_t *object, const char *key)
{
    return (int)MAX(0, MIN(json_number_value(json_at(object, key)), INT32_MAX));
}

/* It goes into a ConfigMap, a Secret and the status. */
static bool is_connection_string(const char *text)
{
    if (!text || strlen(text) > LONGEST_CONNECTION)
        return false;
    const char *colon = text + strspn(text, ALPHANUMERICS "_");
    if (colon == text || *colon != ':')
        return false;
    const char *at = colon + 1 + strspn(colon + 1, ALPHANUMERICS);
    return at > colon + 1 && *at == '@' && at[1] &&
           !at[1 + strspn(at + 1, ALPHANUMERICS ".:,-[]()")];
}

static bool is_at_least(const json_t *number, int least)
{
    return json_is_number(number) && json_number_value(number) >= least;
}

static bool is_recovered(const json_t *cluster)
{
    const json_t *recovery = json_at(cluster, "recovery_state");
    return equal(string_at(recovery, "name"), "fully_recovered") &&
           json_number_value(json_at(recovery, "active_generations")) == 1;
}

static bool is_replicated(const json_t *data, int copies)
{
    each_element(tracker, json_at(data, "team_trackers"))
        if (!is_at_least(json_at(tracker, "state", "min_replicas_remaining"), copies))
            return false;
    return true_at(data, "state", "healthy") && json_array_size(json_at(data, "team_trackers"));
}

static const char *find_weakness(const json_t *document)
{
    const json_t *cluster = json_at(document, "cluster"),
                 *tolerance = json_at(cluster, "fault_tolerance");
    int copies = choice_named(fdb_modes, string_at(cluster, "configuration", "redundancy_mode"));
    each_element(coordinator, json_at(document, "client", "coordinators", "coordinators"))
        if (!true_at(coordinator, "reachable"))
            return "a coordinator is unreachable";
    if (!is_recovered(cluster))
        return "the transaction system has not fully recovered";
    if (copies < 0)
        return "the redundancy mode is unreadable, or not one that Drover manages";
    if (!is_replicated(json_at(cluster, "data"), copies))
        return "some data has too few copies";
    if (!is_at_least(json_at(tolerance, "max_zone_failures_without_losing_data"), copies - 1) ||
        !is_at_least(json_at(tolerance, "max_zone_failures_without_losing_availability"),
                     copies - 1))
        return "it tolerates the loss of fewer zones than its redundancy mode promises";
    return NULL;
}

/* FoundationDB judges availability by probes that have a higher priority, and ignore the lock. */
static const char *find_refusal(const json_t *cluster)
{
    if (true_at(cluster, "database_lock_state", "locked"))
        return "the database is locked";
    if (json_find(json_at(cluster, "messages"), "name", "transaction_start_probe_timeout"))
        return "transactions of ordinary priority cannot start; a disk may be full";
    return NULL;
}

static bool roles_are_known(const json_t *cluster)
{
    static const char *const gaps[] = { "storage_servers_error", "log_servers_error",
                                        "unreadable_configuration" };
    for (size_t i = 0; i < ARRAY_LEN(gaps); i++)
        if (json_find(json_at(cluster, "messages"), "name", gaps[i]))
            return false;
    return is_recovered(cluster);
}

struct fdb_status fdb_read_status(const json_t *document)
{
    const json_t *client = json_at(document, "client"), *cluster = json_at(document, "cluster");
    if (!json_is_object(client))
        return (struct fdb_status){ .error = "fdbcli printed no status" };

    bool has_quorum = true_at(client, "coordinators", "quorum_reachable");
    const char *connection = string_at(cluster, "connection_string");

    struct fdb_status status = {
        .document = document,
        .available = true_at(client, "database_status", "available"),
        .unconfigured =
            has_quorum && equal(string_at(cluster, "layers", "_error"), "configurationMissing"),
        .roles_are_known = roles_are_known(cluster),
        .refusal = find_refusal(cluster),
        .weakness = find_weakness(document),
        .connection = is_connection_string(connection) ? connection : NULL,
        .seconds_since_recovery =
            fdb_count(json_at(cluster, "recovery_state"), "seconds_since_last_recovered"),
    };
    if (!status.available)
        status.outage = !has_quorum           ? "a majority of the coordinators is unreachable"
                        : status.unconfigured ? "the coordinators know of no database"
                                              : "the transaction system is down";
    return status;
}

struct fdb_group fdb_read_group(const struct fdb_status *status, const char *id)
{
    struct fdb_group group = { 0 };
    auto_free char *first = format("%s-1", id);
    each_field(key, process, json_at(status->document, "cluster", "processes")) {
        const json_t *locality = json_at(process, "locality"), *roles = json_at(process, "roles");
        if (!equal(string_at(locality, "instance_id"), id))
            continue;
        group.servers++;
        group.excluded += true_at(process, "excluded");
        group.roles += (int)json_array_size(roles);
        group.is_controller |= json_find(roles, "role", "cluster_controller") != NULL;
        group.zone = string_at(locality, "zoneid");
        if (!json_at(locality, "process_id") || equal(string_at(locality, "process_id"), first))
            group.disk = string_at(locality, "processid");
    }
    return group;
}

bool fdb_is_excluded(const struct fdb_status *status, const char *id)
{
    auto_free char *locality = format("locality_instance_id:%s", id);
    return json_find(json_at(status->document, "cluster", "configuration", "excluded_servers"),
                     "locality", locality);
}

json_t *fdb_clients_behind(const struct fdb_status *status, struct version version)
{
    json_t *addresses = json_array();
    each_element(entry, json_at(status->document, "cluster", "clients", "supported_versions")) {
        struct version newest;
        if (!parse_version(string_at(entry, "client_version"), &newest) ||
            version_at_least(newest, version.major, version.minor, 0))
            continue;
        each_element(client, json_at(entry, "max_protocol_clients"))
            if (string_at(client, "address"))
                json_array_append(addresses, json_at(client, "address"));
    }
    return addresses;
}
