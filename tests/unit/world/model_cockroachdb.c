/*
 * CockroachDB's membership and upgrade rules, with one range.
 *
 *   database: {nodes: {id: {pod, membership, holds}}, settings: {name: value}, stuck}
 *   disk:     {id, broken}
 */
#include "tests/unit/world/world.h"

#define COPIES 3
#define OPTION "cluster.preserve_downgrade_option"

static json_t *nodes(const struct world *w)
{
    return json_at(w->database, "nodes");
}

static json_t *node_in(struct world *w, const json_t *pod)
{
    return json_object_get(nodes(w), string_at(disk_of(w, pod), "id"));
}

static bool is(const json_t *node, const char *membership)
{
    return equal(string_at(node, "membership"), membership);
}

static bool is_live(struct world *w, const json_t *node)
{
    const json_t *pod = stored(w, KIND_POD, string_at(node, "pod"));
    return pod_runs(pod) && node_in(w, pod) == node && !is(node, "decommissioned");
}

struct census {
    int holders, live_holders, active, takers; /* a taker is live and active */
};

static struct census count(struct world *w, const json_t *without)
{
    struct census census = { 0 };
    each_field(id, node, nodes(w)) {
        if (node == without)
            continue;
        census.holders += true_at(node, "holds");
        census.live_holders += true_at(node, "holds") && is_live(w, node);
        census.active += is(node, "active");
        census.takers += is(node, "active") && is_live(w, node);
    }
    return census;
}

static bool has_quorum(struct world *w)
{
    struct census census = count(w, NULL);
    return census.live_holders > census.holders / 2;
}

static const char *version_of(const json_t *pod)
{
    return strrchr(string_at(main_container(pod), "image"), 'v') + 1;
}

static int compare_to_data(const struct world *w, const json_t *pod)
{
    return strncmp(version_of(pod), string_at(w->database, "settings", "version"), strlen("YY.N"));
}

static void join(struct world *w, const json_t *pod)
{
    auto_free char *id = format("%zu", json_object_size(nodes(w)) + 1);
    json_put(w->database,
             json_make("{pod: %s, membership: active, holds: %p}", name_of(pod),
                       json_boolean(!nodes(w))),
             "nodes", id);
    json_put(disk_of(w, pod), json_string(id), "id");
}

static bool start(struct world *w, const json_t *pod)
{
    if (nodes(w) && compare_to_data(w, pod) < 0)
        world_fail(w, "%s starts an older series on finalised data", name_of(pod));
    return !true_at(disk_of(w, pod), "broken");
}

static bool is_ready(struct world *w, const json_t *pod)
{
    return has_quorum(w) && is(node_in(w, pod), "active");
}

static void move_a_copy(struct world *w)
{
    json_t *giver = NULL, *taker = NULL;
    each_field(id, node, nodes(w)) {
        if (true_at(node, "holds") && (!giver || is(giver, "active")))
            giver = node;
        if (!true_at(node, "holds") && is(node, "active") && is_live(w, node))
            taker = node;
    }
    bool is_full = count(w, NULL).holders == COPIES;
    if (!taker || (is_full && is(giver, "active") && world_random(w, 10)))
        return;
    json_put(taker, json_true(), "holds");
    json_put(giver, json_boolean(!is_full), "holds");
}

static void tick(struct world *w)
{
    if (!has_quorum(w))
        return;
    const char *newer = NULL;
    bool all_newer = true;
    each_field(name, pod, w->stored[KIND_POD]) {
        if (pod_runs(pod) && !node_in(w, pod))
            join(w, pod);
        if (claim_of(w, pod) && (all_newer &= pod_runs(pod) && compare_to_data(w, pod) > 0))
            newer = version_of(pod);
    }
    if (newer && all_newer && !json_at(w->database, "settings", OPTION))
        json_put(w->database, json_stringn(newer, strlen("YY.N")), "settings", "version");
    if (!true_at(w->database, "stuck") && !world_random(w, 3))
        move_a_copy(w);
}

static void refuse(struct model_reply *reply, const char *why)
{
    reply->status = 1;
    buffer_printf(&reply->errors, "ERROR: %s\n", why);
}

static void initialise(struct world *w, const json_t *pod, struct model_reply *reply)
{
    if (node_in(w, pod)) {
        refuse(reply, "cluster has already been initialized");
        return;
    }
    if (nodes(w))
        world_fail(w, "%s would found a second cluster", name_of(pod));
    join(w, pod);
    json_put(w->database, json_stringn(version_of(pod), strlen("YY.N")), "settings", "version");
    buffer_add_text(&reply->body, "Cluster successfully initialized\n");
}

static void list_nodes(struct world *w, struct model_reply *reply)
{
    buffer_add_text(&reply->body, "id,address,locality,is_live,membership\n");
    each_field(id, node, nodes(w)) {
        bool live = is_live(w, node);
        const char *pod = string_at(node, "pod");
        auto_free char *address = format("%s.%.*s-peer.shop.svc.cluster.local:26258", pod,
                                         (int)(strrchr(pod, '-') - pod), pod);
        buffer_printf(&reply->body, "%s,%s,\"a=b,c=d\",%s,%s\n", id, live ? address : "NULL",
                      live ? "true" : "false", string_at(node, "membership"));
    }
}

static void change_node(struct world *w, const char *verb, const char *id,
                        struct model_reply *reply)
{
    json_t *node = json_object_get(nodes(w), id);
    const char *next = "decommissioning";
    if (equal(verb, "recommission"))
        next = "active";
    else if (is(node, "active") && count(w, node).takers < COPIES)
        next = NULL;
    else if (!is(node, "active") && !true_at(node, "holds"))
        next = "decommissioned";
    if (!next || is(node, "decommissioned")) {
        refuse(reply, next ? "the node is decommissioned" : "Cannot decommission nodes.");
        return;
    }
    json_put(node, json_string(next), "membership");
    buffer_printf(&reply->body, "id,replicas\n%s,%d\n", id, true_at(node, "holds"));
}

static void run_sql(struct world *w, const char *input, struct model_reply *reply)
{
    auto_free char *lines = xstrdup(input);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n")) && *line;) {
        char *setting = strstr(line, "SETTING ") + strlen("SETTING ");
        const char *quote = strchr(setting, '\'');
        auto_free char *name = xstrndup(setting, strcspn(setting, " ;"));
        if (starts_with(line, "SHOW"))
            buffer_printf(&reply->body, "%s\n%s\n", name, string_at(w->database, "settings", name));
        else
            json_put(w->database, quote ? json_stringn(quote + 1, strcspn(quote + 1, "'")) : NULL,
                     "settings", name);
    }
}

static void call(struct world *w, const json_t *pod, const struct request *request,
                 struct model_reply *reply)
{
    if (request->type == REQUEST_HTTP) {
        reply->status = 200;
        if (node_in(w, pod))
            buffer_printf(&reply->body, "ranges_unavailable %d\nranges_underreplicated %d\n",
                          !has_quorum(w), count(w, NULL).live_holders < COPIES);
        return;
    }
    char *const *argv = request->exec.argv;
    while (!equal(*argv, "/cockroach/cockroach"))
        argv++;
    reply->status = 0;
    if (argv != request->exec.argv && !equal(argv[-2], string_at(pod, "metadata", "uid")))
        refuse(reply, "the call was meant for another pod");
    else if (equal(argv[1], "init"))
        initialise(w, pod, reply);
    else if (!has_quorum(w) || !is_live(w, node_in(w, pod)))
        refuse(reply, "replica unavailable");
    else if (equal(argv[1], "sql"))
        run_sql(w, request->body, reply);
    else if (equal(argv[2], "status"))
        list_nodes(w, reply);
    else
        change_node(w, argv[2], argv[3], reply);
}

static bool run_job(struct world *w, const json_t *pod_spec, struct buffer *log)
{
    json_auto_t *pod = json_make("{spec: %p}", json_share(pod_spec));
    const json_t *command = json_at(main_container(pod), "command");
    buffer_printf(log, "the image holds v%s\n", version_of(pod));
    return equal(version_of(pod),
                 json_string_value(json_array_get(command, json_array_size(command) - 1)));
}

/* Three nodes cannot drain one of them, so there the two other copies must do. */
static bool needs_disk(struct world *w, const json_t *disk)
{
    const json_t *node = json_object_get(nodes(w), string_at(disk, "id"));
    if (!node || is(node, "decommissioned"))
        return false;
    struct census others = count(w, node);
    return others.active >= COPIES || others.holders < COPIES - 1;
}

static bool can_lose_disk(struct world *w)
{
    return count(w, NULL).live_holders == COPIES;
}

const struct model cockroachdb_model = {
    .spec = "{\"engine\": \"cockroachdb\", \"version\": \"25.2.9\"}",
    .versions = (const char *const[]){ "25.2.9", "25.4.1", "25.4.2", NULL },
    .scalable = (const struct scalable[]){ { "node", 3, 5 }, { 0 } },
    .start = start,
    .is_ready = is_ready,
    .tick = tick,
    .call = call,
    .run_job = run_job,
    .needs_disk = needs_disk,
    .can_lose_disk = can_lose_disk,
};
