#include "bench/floor.h"

#include "drover/encoding.h"
#include "drover/pipeline.h"
#include "drover/scan.h"

#define CLUSTERS_AT_ONCE 32

/* Stand-ins within the text of the script. The first two must be valid names. */
#define NAME "zqxname"
#define NAMESPACE "zqxspace"
#define SHARD "zqxshard"
#define UID "zqxuid"
#define VERSION "zqxversion"

#define CLUSTERS_PATH CLUSTERS_PREFIX "/namespaces/" NAMESPACE "/" CLUSTERS_PLURAL

struct runner {
    struct floor *floor;
    struct subject *subject;
    size_t line; /* of the script */
    bool awaits_pods;
    char *uid, *version;
};

struct floor {
    struct bench *bench;
    struct writer *writer;
    json_t *script; /* [{method, path, body, afterPods}] */
    int sets;       /* StatefulSets of a cluster */
    struct runner *runners;
    int started, active;
    long writes;
};

static json_t *add_line(struct floor *floor, const char *method, const char *path, json_t *body)
{
    auto_free char *shard = format("\"" LABEL_SHARD "\":\"%d\"", shard_of(NAMESPACE, NAME));
    auto_free char *text = body_of(body);
    auto_free char *general = replace_all(text, shard, "\"" LABEL_SHARD "\":\"" SHARD "\"");
    json_t *line = json_make("{method: %s, path: %s, body: %s}", method, path, general);
    json_array_append_new(floor->script, line);
    return line;
}

static json_t *add_status(struct floor *floor, bool is_ready)
{
    const json_t *specimen = floor->bench->findings->specimen;
    auto_free char *text = json_text(json_at(specimen, "status"));
    auto_free char *anywhere = replace_all(text, string_at(specimen, "namespace"), NAMESPACE);
    auto_free char *general = replace_all(anywhere, string_at(specimen, "name"), NAME);
    json_t *status = json_parse(span_of(general), NULL);
    if (!is_ready)
        json_put(status_condition(status, "Ready"), json_string("False"), "status");
    return add_line(floor, "PUT", CLUSTERS_PATH "/" NAME "/status",
                    json_make("{apiVersion: " API_VERSION ", kind: DroverCluster, status: %p,"
                              " metadata: {name: " NAME ", resourceVersion: " VERSION "}}",
                              status));
}

/* A preview has no owners, and data that a formed cluster does not: the specimen has the real ones.
 */
static void add_child(struct floor *floor, json_t *child)
{
    const json_t *specimen = floor->bench->findings->specimen;
    enum kind kind = 0;
    while (!equal(kinds[kind].name, string_at(child, "kind")))
        kind++;
    auto_free char *name =
        replace_all(string_at(child, "metadata", "name"), NAME, string_at(specimen, "name"));
    auto_free char *key = format("%s %s", kinds[kind].name, name);
    const json_t *real = json_at(specimen, "children", key);
    json_t *owners = json_deep_copy(json_at(real, "metadata", "ownerReferences"));
    json_object_update_new(json_array_get(owners, 0), json_make("{name: " NAME ", uid: " UID "}"));
    json_put(child, owners, "metadata", "ownerReferences");
    if (kind == KIND_SECRET || kind == KIND_CONFIG_MAP)
        json_put(child, json_share(json_at(real, "data")), "data");
    if (kind == KIND_SECRET) {
        json_put(child, json_share(json_at(real, "metadata", "annotations")), "metadata",
                 "annotations");
    }
    auto_free char *path =
        format("%s/namespaces/" NAMESPACE "/%s", kinds[kind].prefix, kinds[kind].plural);
    add_line(floor, "POST", path, json_share(child));
    if (kind == KIND_STATEFULSET && !floor->sets++)
        add_status(floor, false);
}

static void write_script(struct floor *floor)
{
    json_auto_t *cluster = new_cluster(floor->bench, NAME);
    add_line(floor, "POST", CLUSTERS_PATH, json_share(cluster));
    json_put(cluster, json_string(NAMESPACE), "metadata", "namespace");
    json_auto_t *children = pipeline_preview(cluster, &default_environment, &(struct error){ 0 });
    each_element(child, children)
        add_child(floor, child);
    json_put(add_status(floor, true), json_true(), "afterPods");
    auto_free char *now = format_microtime(clock_unix());
    add_line(floor, "POST", "/apis/events.k8s.io/v1/namespaces/" NAMESPACE "/events",
             json_make("{metadata: {name: " NAME ".ready}, eventTime: %s, type: Normal,"
                       " reason: Ready, action: Reconcile, note: 'the spec is in effect',"
                       " reportingController: drover.dev/floor, reportingInstance: floor,"
                       " regarding: {apiVersion: " API_VERSION ", kind: DroverCluster,"
                       "             namespace: " NAMESPACE ", name: " NAME ", uid: " UID "}}",
                       now));
}

static char *fill_in(const struct runner *runner, const char *text)
{
    auto_free char *shard = format("%d", runner->subject->shard);
    const char *const values[][2] = {
        { NAME, runner->subject->name },
        { NAMESPACE, runner->subject->namespace },
        { SHARD, shard },
        { UID, runner->uid },
        { VERSION, runner->version },
    };
    char *filled = xstrdup(text);
    for (size_t i = 0; i < ARRAY_LEN(values) && values[i][1]; i++) {
        auto_free char *before = filled;
        filled = replace_all(before, values[i][0], values[i][1]);
    }
    return filled;
}

static bool is_of_resource(const json_t *line)
{
    return starts_with(string_at(line, "path"), CLUSTERS_PATH);
}

static bool on_answer(void *data, const struct http_reply *reply);

static void send_line(struct runner *runner)
{
    const json_t *line = json_array_get(runner->floor->script, runner->line++);
    runner->floor->writes += runner->line > 1;
    runner->floor->active++;
    writer_send(runner->floor->writer,
                (struct write){ string_at(line, "method"), fill_in(runner, string_at(line, "path")),
                                fill_in(runner, string_at(line, "body")), on_answer, runner,
                                .ignores_reply = !is_of_resource(line) });
}

static void start_more(struct floor *floor)
{
    while (floor->active < CLUSTERS_AT_ONCE && floor->started < floor->bench->options.clusters)
        send_line(&floor->runners[floor->started++]);
}

static bool on_answer(void *data, const struct http_reply *reply)
{
    struct runner *runner = data;
    struct floor *floor = runner->floor;
    floor->active--;
    if (!kube_succeeded(reply))
        return false;
    if (is_of_resource(json_array_get(floor->script, runner->line - 1))) {
        struct span metadata = scan_at(reply->body, "metadata");
        free(runner->uid);
        free(runner->version);
        runner->uid = scan_string(scan_at(metadata, "uid"));
        runner->version = scan_string(scan_at(metadata, "resourceVersion"));
    }
    const json_t *next = json_array_get(floor->script, runner->line);
    runner->awaits_pods = true_at(next, "afterPods");
    if (next && !runner->awaits_pods)
        send_line(runner);
    start_more(floor);
    return false;
}

void floor_advance(struct floor *floor)
{
    for (struct runner *runner = floor->runners; runner < floor->runners + floor->started;
         runner++) {
        const struct subject *subject = runner->subject;
        if (runner->awaits_pods && subject->sets_seen == floor->sets && !subject->pods_starting) {
            runner->awaits_pods = false;
            send_line(runner);
        }
    }
    start_more(floor);
}

struct floor *floor_new(struct bench *b)
{
    struct floor *floor = xmalloc(sizeof *floor);
    *floor = (struct floor){ b, writer_new(b, 2 * CLUSTERS_AT_ONCE), json_array(),
                             .runners = xcalloc(b->options.clusters, sizeof *floor->runners) };
    for (int i = 0; i < b->options.clusters; i++)
        floor->runners[i] = (struct runner){ floor, &b->tenants->subjects[i] };
    write_script(floor);
    return floor;
}

long floor_writes(const struct floor *floor)
{
    return floor->writes;
}

bool floor_finish(struct floor *floor)
{
    return writer_drain(floor->writer, "the last writes");
}

void floor_free(struct floor *floor)
{
    if (!floor)
        return;
    writer_free(floor->writer);
    for (int i = 0; i < floor->started; i++) {
        free(floor->runners[i].uid);
        free(floor->runners[i].version);
    }
    json_decref(floor->script);
    free(floor->runners);
    free(floor);
}
