/* How fast a backlog of edits goes: as fast as it can, and with workers that are short of CPU. */
#include <stdio.h>

#include "bench/cgroup.h"
#include "bench/scenarios/scenarios.h"

#define MOST_WORKERS 8
#define EDITS_PER_WORKER 64
#define LINEAR_TARGET 0.85

static bool finish(struct bench *b)
{
    return writer_drain(b->tenants->writer, "the edits") && stream_finish(b);
}

bool run_edit(struct bench *b)
{
    int count = b->options.clusters;
    struct requests before, after;
    if (!fleet_count_requests(b, &before))
        return false;
    double cpu_before = fleet_cpu_seconds(b);
    millis started_at = clock_now();
    stream_burst(b, count);
    if (!finish(b))
        return false;
    double seconds = (double)(clock_now() - started_at) / SECONDS;
    double cpu = fleet_cpu_seconds(b) - cpu_before;
    if (!fleet_restore(b) || !fleet_count_requests(b, &after) || !observer_await_calm(b))
        return false;
    report_value(b, "throughput", count / seconds, "clusters/s", NO_TARGET);
    report_latencies(b, "edits", stream_latencies(b, EDIT, NULL), "max", NO_TARGET);
    report_value(b, "API writes per cluster", (after.writes - before.writes) / count, "",
                 NO_TARGET);
    report_value(b, "CPU per cluster", cpu * 1000 / count, "ms", NO_TARGET);
    observer_report(b);
    return true;
}

static struct progress fewer_than(struct bench *b, void *waiting)
{
    struct range quiet = quiet_clusters(b);
    return (struct progress){ tenants_converged(b, &quiet).done, quiet.count - *(int *)waiting };
}

static double worker_cpu_seconds(struct bench *b)
{
    double sum = 0;
    each_running(process, b)
        sum += process->role == WORKER ? process_cpu_seconds(process) : 0;
    return sum;
}

struct rung {
    double throughput, bytes, used_percent;
};

/* Timed until a quarter is left, after which some workers have run out of work. */
static bool drain_capped(struct bench *b, struct rung *rung)
{
    int edits = MIN(EDITS_PER_WORKER * b->options.workers, b->options.clusters), left = edits / 4;
    each_running(process, b)
        if (process->role == WORKER && !cgroup_cap(b, process, b->options.cap))
            return false;
    double cpu_before = worker_cpu_seconds(b);
    millis started_at = clock_now();
    stream_burst(b, edits);
    if (!bench_await(b, "the capped workers", fewer_than, &left))
        return false;
    double seconds = (double)(clock_now() - started_at) / SECONDS;
    rung->throughput = (edits - left) / seconds;
    rung->used_percent = (worker_cpu_seconds(b) - cpu_before) * 100 / seconds / b->options.workers;
    return true;
}

static bool climb(struct bench *b, int workers, struct rung *rung)
{
    b->options.workers = workers;
    if (!fleet_stop_workers(b) || !fleet_restore(b) || !observer_await_calm(b))
        return false;
    rung->bytes = fleet_worker_bytes(b) - b->fleet->idle_worker_bytes;
    bool drained = drain_capped(b, rung);
    for (const struct child_process *p = b->fleet->processes; p; p = p->next)
        cgroup_release(b, p);
    return drained && finish(b);
}

static void report_rung(struct bench *b, struct rung rung, struct rung first)
{
    int workers = b->options.workers;
    const struct {
        const char *measure, *unit;
        double value;
        bool is_judged;
    } rows[] = {
        { "throughput", "clusters/s", rung.throughput },
        { "CPU of each", "% of a core", rung.used_percent },
        { "heap of each above idle", "MiB", rung.bytes / MEBIBYTE },
        { "throughput to linear", "x", rung.throughput / first.throughput / workers, true },
        { "fall of heap to linear", "x", rung.bytes > 0 ? first.bytes / rung.bytes / workers : 0,
          true },
    };
    for (size_t i = 0; i < ARRAY_LEN(rows) && (workers > 1 || !rows[i].is_judged); i++) {
        auto_free char *measure = format("%s, %d", rows[i].measure, workers);
        json_t *row = report_value(b, measure, rows[i].value, rows[i].unit,
                                   rows[i].is_judged ? LINEAR_TARGET : NO_TARGET);
        json_put(row, rows[i].is_judged ? json_true() : NULL, "atLeast");
    }
}

bool run_scale(struct bench *b)
{
    if (!cgroups_usable()) {
        fputs("Skipping scale, which needs to make cgroups with a CPU limit\n", stderr);
        return true;
    }
    struct rung first = { 0 }, rung;
    for (int workers = 1; workers <= MOST_WORKERS; workers *= 2) {
        if (!climb(b, workers, &rung))
            return false;
        if (workers == 1)
            first = rung;
        report_rung(b, rung, first);
    }
    observer_report(b);
    return true;
}
