/* What clusters cost to create. */
#include "bench/floor.h"
#include "bench/kubelet.h"
#include "bench/scenarios/scenarios.h"
#include "bench/specimen.h"

#define CURVE_POINTS 50
#define SPARE_WRITES 3            /* beside one for each child and each component */
#define FURTHER_CLUSTER_TARGET 25 /* KB */
#define GROWTH_FACTOR 10
#define GROWTH_TARGET 1.2

struct creation {
    struct range range;
    struct floor *floor;
    millis started_at;
    double seconds;
    json_t *curve; /* [[seconds, clusters Ready]]; may be NULL */
};

static struct progress advance(struct bench *b, void *data)
{
    struct creation *creation = data;
    if (creation->floor)
        floor_advance(creation->floor);
    struct progress progress = tenants_converged(b, &creation->range);
    creation->seconds = (double)(clock_now() - creation->started_at) / SECONDS;
    long points = (long)json_array_size(creation->curve);
    if (progress.done * CURVE_POINTS >= points * progress.total || progress.done == progress.total)
        json_array_append_new(creation->curve,
                              json_make("[%p, %ld]", json_real(creation->seconds), progress.done));
    return progress;
}

static bool create(struct bench *b, struct creation *creation)
{
    creation->started_at = clock_now();
    if (!creation->floor)
        tenants_create(b, creation->range);
    return bench_await(b, "every cluster to be Ready", advance, creation) && kubelet_finish(b) &&
           (creation->floor ? floor_finish(creation->floor) : fleet_restore(b));
}

static bool verify(struct bench *b)
{
    return observer_watch_children(b) && observer_check_children(b) && specimen_check(b);
}

static void report_processes(struct bench *b)
{
    each_running(process, b) {
        auto_free char *cpu = format("CPU of %s", process->identity);
        auto_free char *memory = format("peak memory of %s", process->identity);
        report_value(b, cpu, process_cpu_seconds(process), "s", NO_TARGET);
        report_value(b, memory, process_bytes(process, "VmHWM") / MEBIBYTE, "MiB", NO_TARGET);
    }
}

static double writes_target(const struct bench *b)
{
    const json_t *specimen = b->findings->specimen;
    size_t parts = json_object_size(json_at(specimen, "children")) +
                   json_object_size(json_at(specimen, "status", "components"));
    return b->study->answers ? NO_TARGET : (double)parts + SPARE_WRITES;
}

struct cost {
    double cpu, memory;
};

/* In seconds and bytes. */
static struct cost cost_so_far(struct bench *b)
{
    return (struct cost){ fleet_cpu_seconds(b), fleet_bytes(b, "VmHWM") };
}

/* In milliseconds and kilobytes. */
static struct cost cost_of_each(struct cost before, struct cost after, int clusters)
{
    return (struct cost){ (after.cpu - before.cpu) * 1000 / clusters,
                          (after.memory - before.memory) / 1000 / clusters };
}

bool run_create(struct bench *b)
{
    json_auto_t *curve = json_array();
    struct creation creation = { quiet_clusters(b), b->contender == FLOOR ? floor_new(b) : NULL,
                                 .curve = curve };
    int count = creation.range.count;
    struct cost idle = cost_so_far(b);
    struct requests before, after;
    b->fleet->idle_worker_bytes = fleet_worker_bytes(b);
    bool made = fleet_count_requests(b, &before) && create(b, &creation);
    struct cost all = cost_so_far(b), each = cost_of_each(idle, all, count);
    made = made && fleet_count_requests(b, &after);
    if (made && creation.floor)
        after.writes = (double)floor_writes(creation.floor);
    floor_free(creation.floor);
    if (!made || !verify(b))
        return false;

    report_value(b, "clusters Ready", count, "", NO_TARGET);
    json_put(report_value(b, "time", creation.seconds, "s", NO_TARGET), json_share(curve), "curve");
    report_value(b, "throughput", count / creation.seconds, "clusters/s", NO_TARGET);
    report_value(b, "API writes per cluster", (after.writes - before.writes) / count, "",
                 writes_target(b));
    report_value(b, "API reads per cluster", (after.reads - before.reads) / count, "", NO_TARGET);
    if (b->contender == FLOOR)
        return true;
    bool is_comparison = b->study->scenarios->last == FLOOR;
    report_value(b, "CPU per cluster", each.cpu, "ms", NO_TARGET);
    report_value(b, "peak memory", all.memory / MEBIBYTE, "MiB", NO_TARGET);
    report_value(b, "memory per further cluster", each.memory, "KB",
                 is_comparison ? FURTHER_CLUSTER_TARGET : NO_TARGET);
    report_processes(b);
    return true;
}

static void report_stage(struct bench *b, int clusters, double seconds, struct cost each)
{
    auto_free char *time = format("time to %d", clusters);
    auto_free char *cpu = format("CPU per cluster at %d", clusters);
    auto_free char *memory = format("memory per cluster at %d", clusters);
    report_value(b, time, seconds, "s", NO_TARGET);
    report_value(b, cpu, each.cpu, "ms", NO_TARGET);
    report_value(b, memory, each.memory, "KB", NO_TARGET);
}

bool run_grow(struct bench *b)
{
    int all = b->options.clusters, few = MAX(all / GROWTH_FACTOR, 1);
    struct creation first = { { 0, few } }, rest = { { few, all - few } };
    struct cost idle = cost_so_far(b);
    if (!create(b, &first))
        return false;
    struct cost small = cost_of_each(idle, cost_so_far(b), few);
    if (!create(b, &rest))
        return false;
    struct cost large = cost_of_each(idle, cost_so_far(b), all);
    if (!verify(b))
        return false;

    report_stage(b, few, first.seconds, small);
    report_stage(b, all, first.seconds + rest.seconds, large);
    report_value(b, "growth of CPU per cluster", large.cpu / small.cpu, "x", GROWTH_TARGET);
    report_value(b, "growth of memory per cluster", large.memory / MAX(small.memory, 1), "x",
                 GROWTH_TARGET);
    report_processes(b);
    return run_rest(b);
}
