/* The worker's own metrics, under controller-runtime's names where they mean the same. */
#include "drover/metrics.h"
#include "worker/daemon/worker.h"

#define CONTROLLER "drovercluster"
#define PASS_BUCKETS 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5

static struct metric passes = { "controller_runtime_reconcile_total", "Passes run, by result.",
                                METRIC_COUNTER, .labels = { "controller", "result" } };
static struct metric errors = { "controller_runtime_reconcile_errors_total",
                                "Passes that left their cluster stalled.", METRIC_COUNTER,
                                .labels = { "controller" } };
static struct metric pass_time = { "controller_runtime_reconcile_time_seconds",
                                   "Time in a pass, which waits for no request.", METRIC_HISTOGRAM,
                                   .labels = { "controller" }, .buckets = { PASS_BUCKETS } };
static struct metric work_time = { "workqueue_work_duration_seconds",
                                   "Time in a pass, which waits for no request.", METRIC_HISTOGRAM,
                                   .labels = { "controller", "name" },
                                   .buckets = { PASS_BUCKETS } };
static struct metric wait_time = { "workqueue_queue_duration_seconds",
                                   "Time from a pass being due to its start.", METRIC_HISTOGRAM,
                                   .labels = { "controller", "name" } };
static struct metric depth = { "workqueue_depth", "Clusters whose pass waits for its turn.",
                               METRIC_GAUGE, .labels = { "controller", "name" } };
static struct metric adds = { "workqueue_adds_total", "Times that a pass became due.",
                              METRIC_COUNTER, .labels = { "controller", "name" } };
static struct metric retries = { "workqueue_retries_total",
                                 "Passes that could not finish and set a timer.", METRIC_COUNTER,
                                 .labels = { "controller", "name" } };
static struct metric shards = { "drover_worker_shards", "Shards held, by whether passes run yet.",
                                METRIC_GAUGE, .labels = { "state" } };
static struct metric clusters = { "drover_worker_clusters",
                                  "Clusters in its shards, by the outcome of their last pass.",
                                  METRIC_GAUGE, .labels = { "outcome" } };

static const struct {
    const char *name, *result;
} outcomes[PASS_RESULTS] = {
    [PASS_SETTLED] = { "settled", "success" },
    [PASS_WORKING] = { "working", "requeue" },
    [PASS_WAITING] = { "waiting", "requeue_after" },
    [PASS_STALLED] = { "stalled", "error" },
};

void stats_count_pass(const struct effects *effects, millis waited, double seconds)
{
    metric_add(&passes, 1, CONTROLLER, outcomes[effects->result].result);
    metric_observe(&pass_time, seconds, CONTROLLER);
    metric_observe(&work_time, seconds, CONTROLLER, CONTROLLER);
    metric_observe(&wait_time, (double)waited / SECONDS, CONTROLLER, CONTROLLER);
    if (effects->result == PASS_STALLED)
        metric_add(&errors, 1, CONTROLLER);
    if (effects->result >= PASS_WAITING && effects->wake_at != NEVER)
        metric_add(&retries, 1, CONTROLLER, CONTROLLER);
}

static void collect_clusters(const struct roster *roster)
{
    int counts[PASS_RESULTS] = { 0 }, pending = 0;
    for (const struct slot *slot = roster->slots; slot; slot = slot->hh.next) {
        if (slot->has_passed)
            counts[slot->result]++;
        else
            pending += state_has_resource(slot->state);
    }
    for (int outcome = 0; outcome < PASS_RESULTS; outcome++)
        metric_set(&clusters, counts[outcome], outcomes[outcome].name);
    metric_set(&clusters, pending, "pending");
}

static void collect(void *data)
{
    const struct worker *worker = data;
    const struct roster *roster = &worker->roster;
    int open = shards_count(&roster->open);
    metric_set(&shards, open, "open");
    metric_set(&shards, shards_count(&roster->progress.held) - open, "loading");
    metric_set(&depth, roster->queue.depth, CONTROLLER, CONTROLLER);
    metric_set(&adds, roster->queue.adds, CONTROLLER, CONTROLLER);
    collect_clusters(roster);
    cluster_metrics_export(worker);
}

void stats_start(struct worker *worker)
{
    /* A counter that is absent until its first event hides that event from rate(). */
    for (int outcome = 0; outcome < PASS_RESULTS; outcome++)
        metric_add(&passes, 0, CONTROLLER, outcomes[outcome].result);
    metric_add(&errors, 0, CONTROLLER);
    metric_add(&retries, 0, CONTROLLER, CONTROLLER);
    metrics_add_collector(collect, worker);
}
