/* CockroachDB's HTTP API can neither initialise nor decommission, so calls use its own program. */
#include "worker/engines/cockroachdb/cockroachdb.h"

#define LONGEST_CHANGE (5 * MINUTES) /* the last call of a decommission drains the node */
#define ARGV(...) ((const char *const[]){ COCKROACH_PROGRAM, __VA_ARGS__, NULL })

const char *cockroach_security_flag(const struct cluster *cluster)
{
    return cluster->tls == TLS_DISABLED ? "--insecure" : "--certs-dir=" COCKROACH_CERTIFICATES;
}

static const char *host_flag(int port)
{
    return textf("--host=localhost:%d", port);
}

const struct member *cockroach_contact(const struct cluster *cluster, const struct member *except)
{
    each_component(c, cluster)
        each_member(m, c)
            if (m != except && m->state == MEMBER_ACTIVE && member_is_ready(m) &&
                member_is_reachable(m))
                return m;
    return NULL;
}

struct outcome cockroach_init(struct pass *p, const struct member *m, const struct answer **answer)
{
    struct exec_call call = { ARGV("init", cockroach_security_flag(cluster_of(p)),
                                   host_flag(COCKROACH_GRPC_PORT)) };
    return pass_guarded_exec(p, m, &call, answer);
}

struct outcome cockroach_change_node(struct pass *p, const struct member *m, const char *verb,
                                     const char *id, const struct answer **answer)
{
    struct exec_call call = { ARGV("node", verb, id, cockroach_security_flag(cluster_of(p)),
                                   host_flag(COCKROACH_GRPC_PORT), "--format=csv",
                                   equal(verb, "decommission") ? "--wait=none" : NULL),
                              .timeout = LONGEST_CHANGE };
    return pass_guarded_exec(p, m, &call, answer);
}

/* On standard input, since the API server's audit log records the arguments of an exec. */
struct outcome cockroach_sql(struct pass *p, const struct member *m, const char *statements,
                             const struct answer **answer)
{
    struct exec_call call = { ARGV("sql", cockroach_security_flag(cluster_of(p)),
                                   host_flag(COCKROACH_SQL_PORT), "--format=csv"),
                              .input = textf("%s\n", statements) };
    return pass_guarded_exec(p, m, &call, answer);
}

/* An id becomes an argument, and a node that is missing counts as gone. */
static bool is_listing(const json_t *nodes)
{
    each_element(node, nodes) {
        int64_t id;
        if (!parse_int64(string_at(node, "id"), &id) || id < 1 || !json_at(node, "address") ||
            !json_at(node, "is_live") || !json_at(node, "membership"))
            return false;
    }
    return json_array_size(nodes);
}

struct outcome cockroach_list_nodes(struct pass *p, const struct member *m, const json_t **nodes,
                                    const struct answer **answer)
{
    struct exec_call call = { ARGV("node", "status", "--decommission",
                                   cockroach_security_flag(cluster_of(p)),
                                   host_flag(COCKROACH_SQL_PORT), "--format=csv", "--timeout=30s"),
                              .reply_limit = 2 << 20, .timeout = 35 * SECONDS };
    TRY(pass_exec(p, m, &call, answer));
    bool succeeded = !(*answer)->failure && !(*answer)->status;
    const json_t *table = succeeded ? keep(cockroach_parse_table((*answer)->body)) : NULL;
    *nodes = is_listing(table) ? table : NULL;
    return DONE;
}

bool cockroach_node_is(const json_t *node, const char *membership)
{
    return equal(string_at(node, "membership"), membership);
}

bool cockroach_node_is_live(const json_t *node)
{
    return equal(string_at(node, "is_live"), "true");
}

bool cockroach_node_is_at(const json_t *node, const struct member *m)
{
    return equal(string_at(node, "address"), textf("%s:%d", member_host(m), COCKROACH_GRPC_PORT));
}

static int64_t number_of(const json_t *node)
{
    int64_t number = 0;
    parse_int64(string_at(node, "id"), &number);
    return number;
}

/* Ids only rise, so of two nodes at one address the higher has the present disk. */
const json_t *cockroach_node_of(const json_t *nodes, const struct member *m)
{
    const json_t *latest = json_find(nodes, "id", m->id);
    each_element(node, nodes)
        if (cockroach_node_is_at(node, m) && !cockroach_node_is(node, "decommissioned") &&
            !equal(string_at(node, "id"), m->previous_id) && number_of(node) > number_of(latest))
            latest = node;
    return latest;
}
