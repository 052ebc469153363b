/* What clusters cost: to create, and to keep. */
#include "bench/scenarios/scenarios.h"

#define MEBIBYTE (1024.0 * 1024.0)

/* CPU seconds so far, by identity. */
static json_t *read_cpu(struct bench *b)
{
    json_t *used = json_object();
    each_running(process, b)
        json_put(used, json_real(process_cpu_seconds(process)), process->identity);
    return used;
}

static double cpu_since(const json_t *before, const struct child_process *process)
{
    return process_cpu_seconds(process) - json_real_value(json_at(before, process->identity));
}

static double all_cpu_since(struct bench *b, const json_t *before)
{
    double sum = 0;
    each_running(process, b)
        sum += cpu_since(before, process);
    return sum;
}

static void report_processes(struct bench *b, const json_t *cpu_before)
{
    each_running(process, b) {
        auto_free char *cpu = format("CPU of %s", process->identity);
        auto_free char *memory = format("peak memory of %s", process->identity);
        report_value(b, cpu, cpu_since(cpu_before, process), "s", NO_TARGET);
        report_value(b, memory, process_peak_bytes(process) / MEBIBYTE, "MiB", NO_TARGET);
    }
}

bool run_create(struct bench *b)
{
    struct range quiet = quiet_clusters(b);
    json_auto_t *cpu_before = read_cpu(b);
    millis started_at = clock_now();
    tenants_create(b, quiet);
    if (!bench_await(b, "every cluster to be Ready", tenants_converged, &quiet))
        return false;
    double seconds = (double)(clock_now() - started_at) / SECONDS, writes;
    if (!fleet_restore(b) || !fleet_count_writes(b, &writes))
        return false;

    report_value(b, "clusters Ready", (double)tenants_converged(b, &quiet).done, "", NO_TARGET);
    report_value(b, "time", seconds, "s", NO_TARGET);
    report_value(b, "throughput", quiet.count / seconds, "clusters/s", NO_TARGET);
    report_value(b, "API writes per cluster", writes / quiet.count, "", NO_TARGET);
    report_value(b, "CPU per cluster", all_cpu_since(b, cpu_before) * SECONDS / quiet.count, "ms",
                 NO_TARGET);
    report_processes(b, cpu_before);
    return observer_watch_children(b);
}

bool run_rest(struct bench *b)
{
    double writes_before, writes;
    if (!fleet_count_writes(b, &writes_before))
        return false;
    json_auto_t *cpu_before = read_cpu(b);
    millis started_at = clock_now();
    if (!bench_pause(b, "the time to pass", b->options.window))
        return false;
    double load = all_cpu_since(b, cpu_before) * SECONDS / (double)(clock_now() - started_at);
    if (!fleet_count_writes(b, &writes))
        return false;

    report_value(b, "CPU of all daemons", load * 100, "% of a core", NO_TARGET);
    report_value(b, "API writes of the workers", writes - writes_before, "", 0);
    observer_report(b);
    return true;
}
