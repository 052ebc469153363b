#include "worker/engines/foundationdb/foundationdb.h"

static const struct port ports[] = { { "tls", 4500, .tls_from = 1 }, { "plain", 4501 }, { 0 } };

static const char *const owned_flags[] = {
    "class",
    "c",
    "cluster_file",
    "C",
    "seed_*",
    "datadir",
    "d",
    "public_address",
    "p",
    "listen_address",
    "l",
    "role",
    "r",
    "machine_id",
    "i",
    "locality_instance_id",
    "locality_process_id",
    "locality_processid",
    "locality_machineid",
    "locality_zoneid",
    "locality_dns_name",
    "tls_certificate_file",
    "tls_key_file",
    "tls_ca_file",
    NULL,
};

/* The classes run the same program in the same way. 4 GB is the least that a server supports. */
#define PROCESS_CLASS                                                                              \
    .workload = POD_GROUPS, .ports = ports, .resources = { "100m", "512Mi", "4Gi" },               \
    .owned_flags = owned_flags, .pod = fdb_pod, .config = fdb_config, .config_is_live = true,      \
    .ops = &fdb_member_ops

const struct role fdb_storage = {
    .name = "storage",
    .summary = "A process group that holds the data. The first ones are also the coordinators.",
    .replicas = 3,
    .min_replicas = 1,
    .data = { "data", FDB_DATA, "16Gi" },
    PROCESS_CLASS,
};

const struct role fdb_log = {
    .name = "log",
    .summary = "A process group that makes commits durable.",
    .replicas = 4,
    .min_replicas = 1,
    .data = { "data", FDB_DATA, "16Gi" },
    PROCESS_CLASS,
};

const struct role fdb_stateless = {
    .name = "stateless",
    .summary = "A process group for the controller, proxies and resolvers.",
    .replicas = 3,
    PROCESS_CLASS,
};

/* Servers dial each other with the certificate that they serve. */
const struct certificate fdb_server_certificate = {
    "server", "server", "cluster", .common_name = "server", .server = true, .client = true,
};
static const struct certificate client_certificate = {
    "client", "client", "cluster", .common_name = "client", .client = true,
};

/* clang-format off */
#define EACH_CLASS(name, run)                                                                      \
    { name, &fdb_storage, run }, { name, &fdb_log, run }, { name, &fdb_stateless, run }
/* clang-format on */

/* Nothing before `configure` needs the database, so lost pods return while it is down. */
static const struct step steps[] = {
    { "process-groups", NULL, fdb_step_record },
    { "certificates", NULL, step_certificates },
    EACH_CLASS("config", step_config_map),
    EACH_CLASS("peer-service", step_peer_service),
    EACH_CLASS("services", fdb_step_services),
    EACH_CLASS("pods", step_pod_groups),
    EACH_CLASS("disruption-budget", step_disruption_budget),
    { "client-secret", NULL, step_client_secret },
    EACH_CLASS("pods-ready", step_pods_ready),
    { "configure", NULL, fdb_step_configure },
    { "restore", NULL, step_restore },
    { 0 },
};

/* Earlier patches cannot be trusted to exclude by locality, which every removal relies on. */
static bool is_supported(struct version version)
{
    return version.major == 7 &&
           ((version.minor == 1 && version.patch >= 42) ||
            (version.minor == 3 && version.patch >= 26) || version.minor == 4);
}

static bool check_count(const struct cluster *cluster, const struct role *role, int least,
                        struct error *error)
{
    if (replicas_of(cluster, role) >= least)
        return true;
    return error_set(error, "spec.components.%s.replicas: redundancy mode %s needs at least %d",
                     role->name, fdb_wanted_redundancy(cluster), least);
}

static bool validate(const struct cluster *cluster, struct error *error)
{
    if (!is_supported(cluster->wanted.version))
        return error_set(error, "spec.version: FoundationDB 7.1 from 7.1.42, 7.3 from 7.3.26, "
                                "and 7.4 are supported");
    each_field(name, value, json_at(cluster->settings, "knobs")) {
        if (starts_with(name, "knob_"))
            return error_set(error, "spec.foundationdb.knobs.%s: leave out the prefix knob_", name);
        if (!*name || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")])
            return error_set(error,
                             "spec.foundationdb.knobs.%s: the name of a knob has only small "
                             "letters, digits and _",
                             name);
        if (is_empty(json_string_value(value)))
            return error_set(error, "spec.foundationdb.knobs.%s: needs a value, in quotes", name);
    }
    int copies = fdb_copies(fdb_wanted_redundancy(cluster));
    return check_count(cluster, &fdb_storage, 2 * copies - 1, error) &&
           check_count(cluster, &fdb_log, copies, error);
}

static json_t *endpoints(const struct cluster *cluster)
{
    return json_make("{client: %s}", fdb_cluster_file(cluster));
}

static json_t *client_data(struct pass *p)
{
    const char *file = fdb_cluster_file(cluster_of(p)), *at = file ? strchr(file, '@') : NULL;
    return json_make("{uri: %s, endpoints: %s, cluster-file: %s}", file, at ? at + 1 : NULL, file);
}

const struct engine foundationdb_engine = {
    .name = "foundationdb",
    .title = "FoundationDB",
    .image = "foundationdb/foundationdb",
    .tag_prefix = "",
    .flag_prefix = "--",
    .read_only_root = true,
    .user = 4059,
    .roles = (const struct role *const[]){ &fdb_storage, &fdb_log, &fdb_stateless, NULL },
    .steps = steps,
    .certificates = (const struct certificate *const[]){ &fdb_server_certificate, NULL },
    .client_certificate = &client_certificate,
    .validate = validate,
    .endpoints = endpoints,
    .client_data = client_data,
    .observe = fdb_observe,
    .backup = &fdb_backup,
    .plan_upgrade = fdb_plan_upgrade,
    .maintenance = fdb_maintenance,
    .needs_maintenance = fdb_needs_maintenance,
};
