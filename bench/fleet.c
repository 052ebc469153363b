#include "bench/fleet.h"

#include <signal.h>
#include <utlist.h>

#include "bench/tenants.h"

#define POLL_INTERVAL ((millis)100)

static const struct map_entry *entry_of(struct bench *b, const struct child_process *worker);

static void on_lease(void *data, struct span object)
{
    struct bench *b = data;
    struct fleet *fleet = b->fleet;
    lease_parse(object, &fleet->lease);
    free(fleet->map);
    fleet->map = lease_map(object);
    each_running(process, b) {
        const struct map_entry *entry = entry_of(b, process);
        bool may_work = process->role == GO_OPERATOR ? *fleet->lease.holder
                                                     : entry && !shards_empty(entry->planned);
        if (may_work && !fleet->empowered_at)
            fleet->empowered_at = clock_now();
    }
}

static void on_lease_event(void *data, const struct kube_event *event)
{
    on_lease(data, event->object);
}

struct fleet *fleet_new(struct bench *b)
{
    static const struct kube_handler handler = { .item = on_lease, .event = on_lease_event };
    struct fleet *fleet = xcalloc(1, sizeof *fleet);
    auto_free char *path = lease_collection_path(b->prefix);
    const struct kube_query query = { path, .field_selector = "metadata.name=" LEASE_NAME };
    fleet->map = shard_map_new(0);
    fleet->watch = kube_reflector_new(b->client, &query, &handler, b);
    return fleet;
}

void fleet_free(struct fleet *fleet)
{
    if (!fleet)
        return;
    for (struct child_process *process = fleet->processes, *next; process; process = next) {
        next = process->next;
        process_free(process);
    }
    kube_reader_free(fleet->watch);
    free(fleet->map);
    free(fleet);
}

bool fleet_add(struct bench *b, enum daemon_role role)
{
    struct child_process *process = process_start(b, role, ++b->fleet->started[role]);
    if (process)
        LL_APPEND(b->fleet->processes, process);
    return process != NULL;
}

bool fleet_check(struct bench *b)
{
    for (struct child_process *p = b->fleet ? b->fleet->processes : NULL; p; p = p->next)
        process_reap(b, p);
    return !b->failed;
}

static struct progress have_stopped(struct bench *b, void *data)
{
    struct progress progress = { 0 };
    for (const struct child_process *p = b->fleet->processes; p; p = p->next) {
        progress.total++;
        progress.done += p->state != STOPPING;
    }
    return progress;
}

static bool stop_all(struct bench *b, enum daemon_role role)
{
    each_running(process, b)
        if (process->role == role)
            process_signal(process, SIGTERM);
    return bench_await(b, "the daemons to stop", have_stopped, NULL);
}

bool fleet_stop_workers(struct bench *b)
{
    return stop_all(b, WORKER);
}

bool fleet_stop(struct bench *b)
{
    return stop_all(b, GO_OPERATOR) && stop_all(b, WORKER) && stop_all(b, COORDINATOR);
}

static const struct map_entry *entry_of(struct bench *b, const struct child_process *worker)
{
    const struct shard_map *map = b->fleet->map;
    for (int i = 0; i < map->count; i++)
        if (equal(map->entries[i].identity, worker->identity))
            return &map->entries[i];
    return NULL;
}

struct shard_set fleet_shards_of(struct bench *b, const struct child_process *worker)
{
    const struct map_entry *entry = entry_of(b, worker);
    return entry ? entry->planned : (struct shard_set){ 0 };
}

struct child_process *fleet_leader(struct bench *b)
{
    each_running(process, b)
        if (equal(process->identity, b->fleet->lease.holder))
            return process;
    return NULL;
}

struct child_process *fleet_fullest_worker(struct bench *b)
{
    struct child_process *fullest = NULL;
    int most = -1, workers = 0;
    each_running(process, b) {
        if (process->role != WORKER)
            continue;
        int clusters = tenants_count_in(b, fleet_shards_of(b, process));
        workers++;
        if (clusters > most) {
            most = clusters;
            fullest = process;
        }
    }
    double excess = (double)most * workers / b->options.clusters - 1;
    b->fleet->worst_excess = MAX(b->fleet->worst_excess, excess);
    return fullest;
}

static struct progress is_settled(struct bench *b, void *data)
{
    if (b->contender != DROVER)
        return (struct progress){ b->contender == FLOOR || b->fleet->empowered_at, 1 };
    int held = 0;
    bool all_serve = fleet_leader(b) != NULL;
    each_running(process, b) {
        const struct map_entry *entry = entry_of(b, process);
        if (entry && entry->state == WORKER_ACTIVE && entry->shards > 0 &&
            entry->shards == shards_count(&entry->planned))
            held += entry->shards;
        else if (process->role == WORKER)
            all_serve = false;
    }
    return (struct progress){ held + all_serve, SHARD_COUNT + 1 };
}

bool fleet_settle(struct bench *b)
{
    return bench_await(b, "the fleet to settle", is_settled, NULL);
}

/* Adds the clusters that it has looked at. */
static bool is_idle(const struct child_process *process, double *clusters)
{
    static const char *const signs_of_work[] = {
        "drover_worker_shards{state=\"loading\"}",
        "drover_worker_clusters{outcome=\"pending\"}",
        "drover_worker_clusters{outcome=\"working\"}",
        "drover_worker_requests{target=\"api\"",
        "controller_runtime_active_workers{",
    };
    auto_free char *page =
        process_get(process, process->role == COORDINATOR ? "/readyz" : "/metrics");
    if (!page)
        return false;
    *clusters += metrics_sum(page, "drover_worker_clusters{", "pending") +
                 metrics_sum(page, "baseline_clusters ", NULL);
    for (size_t i = 0; i < ARRAY_LEN(signs_of_work); i++)
        if (metrics_sum(page, signs_of_work[i], NULL) > 0)
            return false;
    return true;
}

struct poll {
    millis at;
    struct progress progress;
};

static struct progress all_idle(struct bench *b, void *data)
{
    struct poll *last = data;
    if (clock_now() - last->at < POLL_INTERVAL)
        return last->progress;
    double clusters = 0;
    bool idle = true;
    each_running(process, b)
        idle &= is_idle(process, &clusters);
    struct progress settled = is_settled(b, NULL);
    long wanted = MIN(b->tenants->created, b->options.clusters);
    last->at = clock_now();
    last->progress.total = wanted + 1;
    last->progress.done = MIN((long)clusters, wanted) + (idle && settled.done == settled.total);
    return last->progress;
}

bool fleet_restore(struct bench *b)
{
    if (b->contender == FLOOR)
        return true;
    int lacking[DAEMON_ROLES] = { [GO_OPERATOR] = b->contender == BASELINE };
    if (b->contender == DROVER) {
        lacking[COORDINATOR] = b->study->coordinators;
        lacking[WORKER] = b->options.workers;
    }
    for (struct child_process *process = b->fleet->processes; process; process = process->next) {
        if (process->state == FROZEN)
            process_signal(process, SIGCONT);
        if (process->state == RUNNING && lacking[process->role]-- <= 0)
            process_signal(process, SIGTERM);
    }
    for (enum daemon_role role = 0; role < DAEMON_ROLES; role++)
        while (lacking[role]-- > 0)
            if (!fleet_add(b, role))
                return false;
    return fleet_settle(b) && bench_await(b, "the fleet to idle", all_idle, &(struct poll){ 0 });
}

bool fleet_count_requests(struct bench *b, struct requests *requests)
{
    const char *metric =
        b->contender == DROVER ? "rest_client_requests_total{" : "baseline_requests_total{";
    *requests = (struct requests){ 0 };
    each_running(process, b) {
        auto_free char *page = process_get(process, "/metrics");
        if (!contains(page, metric))
            return bench_fail(b, "%s does not serve its request metrics", process->identity);
        double all = metrics_sum(page, metric, NULL);
        double reads = all - metrics_sum(page, metric, "method=\"GET\"");
        /* Without a DroverRollout, a coordinator updates only the Lease. */
        const char *lease = process->role == COORDINATOR ? "method=\"PUT\"" : NULL;
        requests->writes += metrics_sum(page, metric, lease) - reads;
        requests->reads += reads;
    }
    return true;
}

double fleet_cpu_seconds(struct bench *b)
{
    double sum = 0;
    each_running(process, b)
        sum += process_cpu_seconds(process);
    return sum;
}

double fleet_bytes(struct bench *b, const char *field)
{
    double sum = 0;
    each_running(process, b)
        sum += process_bytes(process, field);
    return sum;
}

double fleet_worker_bytes(struct bench *b)
{
    double sum = 0;
    each_running(process, b)
        sum += process->role == WORKER ? process_bytes(process, "RssAnon") : 0;
    return sum / b->options.workers;
}
