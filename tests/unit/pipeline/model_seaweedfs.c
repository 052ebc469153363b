/*
 * SeaweedFS in one rack, with two copies of each volume, and a client that keeps needing new ones.
 *
 *   database: {volumes: how many there have been, fenced: {pod uid: true}}
 *   disk:     {volumes: {id: true}} of a volume server, {names: true} of the filer
 */
#include "tests/unit/pipeline/world.h"

#define DOMAIN ".shop.svc.cluster.local"
#define COPIES 2
#define MOST_VOLUMES 6

static bool is_a(const json_t *pod, const char *role)
{
    return equal(string_at(pod, "metadata", "labels", LABEL_COMPONENT), role);
}

static const char *peers_of(const json_t *master)
{
    each_element(arg, json_at(main_container(master), "args"))
        if (starts_with(json_string_value(arg), "-peers="))
            return json_string_value(arg);
    return NULL;
}

static const char *leader(struct world *w)
{
    const json_t *first = NULL;
    int up = 0, all = 1;
    each_field(name, pod, w->stored[KIND_POD]) {
        if (!is_a(pod, "master") || !pod_runs(pod))
            continue;
        first = first ? first : pod;
        if (!equal(peers_of(pod), peers_of(first)))
            world_fail(w, "%s and %s run with different peers", name, name_of(first));
        up++;
    }
    for (const char *at = peers_of(first); at && (at = strchr(at, ',')); at++)
        all++;
    return 2 * up > all ? name_of(first) : NULL;
}

static bool is_fenced(const struct world *w, const json_t *pod)
{
    return true_at(w->database, "fenced", string_at(pod, "metadata", "uid"));
}

static bool is_heard(const struct world *w, const json_t *pod)
{
    return is_a(pod, "volume") && pod_runs(pod) && !is_fenced(w, pod);
}

static json_t *volumes_of(struct world *w, const json_t *pod)
{
    return json_at(disk_of(w, pod), "volumes");
}

static int listed_copies(struct world *w, const char *id)
{
    int copies = 0;
    each_field(name, pod, w->stored[KIND_POD])
        copies += is_heard(w, pod) && json_at(volumes_of(w, pod), id);
    return copies;
}

/* Whether, without this disk, the volume would be gone, or short of a copy that has a place. */
static bool relies_on(struct world *w, const char *id, const json_t *disk)
{
    int copies = 0;
    each_field(name, claim, w->stored[KIND_CLAIM]) {
        const json_t *other = json_at(w->disks, string_at(claim, "metadata", "uid"));
        copies += other != disk && json_at(other, "volumes", id) &&
                  !json_at(claim, "metadata", "deletionTimestamp");
    }
    bool has_place = false;
    each_field(name, pod, w->stored[KIND_POD])
        has_place |= is_heard(w, pod) && !json_at(volumes_of(w, pod), id);
    return copies < (has_place ? COPIES : 1);
}

static bool add_copy(struct world *w, const char *id)
{
    json_t *chosen = NULL;
    uint64_t seen = 0;
    each_field(name, pod, w->stored[KIND_POD])
        if (is_heard(w, pod) && !json_at(volumes_of(w, pod), id) && !world_random(w, ++seen))
            chosen = pod;
    return chosen && !json_object_set_new(volumes_of(w, chosen), id, json_true());
}

/* With one copy on `first`. */
static void grow(struct world *w, const json_t *first)
{
    int64_t number = integer_at(w->database, "volumes") + 1;
    auto_free char *id = format("%ld", number);
    json_put(volumes_of(w, first), json_true(), id);
    if (add_copy(w, id))
        json_put(w->database, json_integer(number), "volumes");
    else
        json_put(volumes_of(w, first), NULL, id);
}

static bool start(struct world *w, const json_t *pod)
{
    if (is_a(pod, "volume") && !volumes_of(w, pod))
        json_put(disk_of(w, pod), json_object(), "volumes");
    if (is_a(pod, "filer"))
        json_put(disk_of(w, pod), json_true(), "names");
    return is_a(pod, "master") || leader(w);
}

static bool is_ready(struct world *w, const json_t *pod)
{
    return is_a(pod, "master") ? leader(w) != NULL : !is_fenced(w, pod);
}

static void tick(struct world *w)
{
    if (!leader(w) || !pod_runs(stored(w, KIND_POD, "db-filer-0")))
        return;
    each_field(name, pod, w->stored[KIND_POD])
        if (is_heard(w, pod) && integer_at(w->database, "volumes") < MOST_VOLUMES &&
            !world_random(w, 30))
            grow(w, pod);
}

static json_t *volume_list(struct world *w, const json_t *pod)
{
    json_t *list = json_array();
    each_field(id, held, volumes_of(w, pod))
        json_array_append_new(
            list, json_make("{Id: %ld, ReplicaPlacement: {node: 1}}", strtol(id, NULL, 10)));
    return list;
}

/* Serves for both /dir/status and /vol/status. */
static json_t *topology(struct world *w)
{
    json_t *nodes = json_array(), *volumes = json_object();
    each_field(name, pod, w->stored[KIND_POD]) {
        if (!is_heard(w, pod) || !leader(w))
            continue;
        auto_free char *address = format("%s.db-volume-peer" DOMAIN ":8080", name);
        json_array_append_new(nodes, json_make("{Url: %s, Max: 100}", address));
        json_put(volumes, volume_list(w, pod), address);
    }
    return json_make(
        "{TopologyId: t, Volumes: {DataCenters: {d: {r: %p}}},"
        " Topology: {Free: 9, DataCenters: [{Id: d, Racks: [{Id: r, DataNodes: %p}]}]}}",
        volumes, nodes);
}

static void call(struct world *w, const json_t *pod, const struct request *request,
                 struct model_reply *reply)
{
    json_auto_t *body = NULL;
    if (is_a(pod, "volume"))
        body = json_make("{Volumes: %p}", volume_list(w, pod));
    else if (!equal(request->path, "/cluster/status"))
        body = topology(w);
    else if (leader(w))
        body = json_make("{IsLeader: %p, Leader: '%s.db-master-peer" DOMAIN ":9333.19333'}",
                         json_boolean(equal(leader(w), name_of(pod))), leader(w));
    else
        return;
    auto_free char *text = json_text(body);
    reply->status = equal(request->path, "/healthz") && is_fenced(w, pod) ? 503 : 200;
    buffer_add_text(&reply->body, text);
}

/* Now and then a move is cut short, and leaves a copy too many. */
static bool evacuate(struct world *w, const json_t *pod)
{
    json_auto_t *held = json_copy(volumes_of(w, pod));
    each_field(id, copy, held) {
        if (listed_copies(w, id) > COPIES || !add_copy(w, id) || !world_random(w, 8))
            return false;
        json_put(volumes_of(w, pod), NULL, id);
    }
    return true;
}

static void fix_replication(struct world *w, bool deletes)
{
    each_field(name, pod, w->stored[KIND_POD]) {
        json_auto_t *held = is_heard(w, pod) ? json_copy(volumes_of(w, pod)) : NULL;
        each_field(id, copy, held) {
            if (listed_copies(w, id) < COPIES)
                add_copy(w, id);
            else if (deletes && listed_copies(w, id) > COPIES)
                json_put(volumes_of(w, pod), NULL, id);
        }
    }
}

/* Like the real shell, it succeeds whatever becomes of its commands. */
static bool run_job(struct world *w, const json_t *pod_spec, struct buffer *log)
{
    const json_t *shell = json_array_get(json_at(pod_spec, "containers"), 0);
    const char *command = json_string_value(json_array_get(json_at(shell, "args"), 0));
    const char *node = strstr(command, "db-volume-");
    auto_free char *name = node ? xstrndup(node, strcspn(node, ".")) : NULL;
    const json_t *pod = stored(w, KIND_POD, name);
    if (!leader(w))
        return false;
    if (!node) {
        fix_replication(w, !contains(command, "-doDelete=false"));
    } else if (!is_heard(w, pod) || (contains(command, "evacuate") && !evacuate(w, pod))) {
        buffer_add_text(log, "> error: failed\n");
    } else if (contains(command, "leave")) {
        if (!world_random(w, 3))
            grow(w, pod); /* at the last moment */
        json_put(w->database, json_true(), "fenced", string_at(pod, "metadata", "uid"));
    }
    return true;
}

static bool needs_disk(struct world *w, const json_t *disk)
{
    each_field(id, copy, json_at(disk, "volumes"))
        if (relies_on(w, id, disk))
            return true;
    return json_at(disk, "names");
}

static bool can_lose_disk(struct world *w)
{
    each_field(name, pod, w->stored[KIND_POD])
        each_field(id, copy, volumes_of(w, pod))
            if (listed_copies(w, id) < COPIES)
                return false;
    return true;
}

const struct model seaweedfs_model = {
    .spec = "{\"engine\": \"seaweedfs\", \"version\": \"4.09\"}",
    .versions = (const char *const[]){ "4.09", "4.18", NULL },
    .scalable =
        (const struct scalable[]){
            { "volume", 2, 5 },
            { "volume", 3, 4 },
            { "master", 1, 1 },
            { "master", 3, 3 },
            { "master", 5, 5 },
            { "s3", 0, 2 },
            { 0 },
        },
    .seeds = 12,
    .start = start,
    .is_ready = is_ready,
    .tick = tick,
    .call = call,
    .run_job = run_job,
    .needs_disk = needs_disk,
    .can_lose_disk = can_lose_disk,
};
