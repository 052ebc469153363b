#include "drover/metrics.h"

#include <glob.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>
#include <uthash.h>
#include <utlist.h>
#include <uv.h>

struct metric_series {
    uint64_t key; /* a hash of the label values */
    char *labels; /* as they are printed: a="b",c="d" */
    double value; /* of a histogram, the sum */
    UT_hash_handle hh;
    uint64_t counts[]; /* of a histogram: one for each bucket and one for the rest */
};

struct collector {
    metrics_collector_fn *collect;
    void *data;
    struct collector *next;
};

static struct metric *families;
static struct collector *collectors;

static const double *bounds_of(const struct metric *metric)
{
    static const double seconds[METRIC_MAX_BUCKETS] = { 0.001, 0.0025, 0.005, 0.01, 0.025,
                                                        0.05,  0.1,    0.25,  0.5,  1,
                                                        2.5,   5,      10,    30,   60 };
    return metric->buckets[0] > 0 ? metric->buckets : seconds;
}

static void write_label_value(struct buffer *text, const char *value)
{
    size_t start = text->length;
    for (size_t plain; value[plain = strcspn(value, "\"\\")]; value += plain + 1)
        buffer_printf(text, "%.*s\\%c", (int)plain, value, value[plain]);
    buffer_add_text(text, value);
    make_printable(text->data + start);
}

static void write_labels(struct buffer *text, const struct metric *metric,
                         const char *const *values)
{
    for (int i = 0; i < METRIC_MAX_LABELS && metric->labels[i]; i++) {
        buffer_add_text(text, i ? "," : "");
        buffer_add_text(text, metric->labels[i]);
        buffer_add_text(text, "=\"");
        write_label_value(text, values[i] ? values[i] : "");
        buffer_add_text(text, "\"");
    }
}

static void write_value(struct buffer *text, double value)
{
    char digits[32];
    bool is_whole = value > -1e15 && value < 1e15 && value == (double)(long long)value;
    if (is_whole) /* prints the same, several times faster */
        snprintf(digits, sizeof(digits), " %lld\n", (long long)value);
    else
        snprintf(digits, sizeof(digits), " %.15g\n", value);
    buffer_add_text(text, digits);
}

static void enlist(struct metric *metric)
{
    if (!metric->registered)
        LL_APPEND(families, metric);
    metric->registered = true;
}

static struct metric_series *series_of(struct metric *metric, const char *const *values)
{
    uint64_t key = HASH_START;
    for (int i = 0; i < METRIC_MAX_LABELS && metric->labels[i]; i++)
        key = hash_text(key, values[i]);
    struct metric_series *series;
    HASH_FIND_BYHASHVALUE(hh, metric->series, &key, sizeof(key), (unsigned)(key >> 32), series);
    if (series)
        return series;

    enlist(metric);
    size_t counts = metric->type == METRIC_HISTOGRAM ? METRIC_MAX_BUCKETS + 1 : 0;
    series = xcalloc(1, sizeof(*series) + counts * sizeof(uint64_t));
    series->key = key;
    struct buffer labels = { 0 };
    write_labels(&labels, metric, values);
    series->labels = buffer_take(&labels);
    HASH_ADD_BYHASHVALUE(hh, metric->series, key, sizeof(key), (unsigned)(key >> 32), series);
    return series;
}

void metric_add_to(struct metric *metric, double amount, const char *const *values)
{
    assert(metric->type != METRIC_HISTOGRAM);
    series_of(metric, values)->value += amount;
}

void metric_set_to(struct metric *metric, double value, const char *const *values)
{
    assert(metric->type != METRIC_HISTOGRAM);
    series_of(metric, values)->value = value;
}

void metric_observe_in(struct metric *metric, double value, const char *const *values)
{
    assert(metric->type == METRIC_HISTOGRAM);
    const double *bounds = bounds_of(metric);
    int bucket = 0;
    while (bucket < METRIC_MAX_BUCKETS && bounds[bucket] > 0 && value > bounds[bucket])
        bucket++;
    struct metric_series *series = series_of(metric, values);
    series->counts[bucket]++;
    series->value += value;
}

void metric_emit_in(struct metric *metric, double value, const char *const *values)
{
    assert(metric->type != METRIC_HISTOGRAM);
    enlist(metric);
    struct buffer *text = &metric->emitted;
    buffer_add_text(text, metric->name);
    if (metric->labels[0]) {
        buffer_add_text(text, "{");
        write_labels(text, metric, values);
        buffer_add_text(text, "}");
    }
    write_value(text, value);
}

void metric_clear(struct metric *metric)
{
    buffer_free(&metric->emitted);
    struct metric_series *series = metric->series;
    HASH_CLEAR(hh, metric->series);
    for (struct metric_series *next; series; series = next) {
        next = series->hh.next;
        free(series->labels);
        free(series);
    }
}

void metrics_add_collector(metrics_collector_fn *collect, void *data)
{
    struct collector *collector = xmalloc(sizeof(*collector));
    *collector = (struct collector){ collect, data };
    LL_APPEND(collectors, collector);
}

static void write_sample(struct buffer *text, const char *name, const char *suffix,
                         const char *labels, double value)
{
    buffer_printf(text, "%s%s", name, suffix);
    if (*labels)
        buffer_printf(text, "{%s}", labels);
    write_value(text, value);
}

static void write_histogram(struct buffer *text, const struct metric *metric,
                            const struct metric_series *series)
{
    const double *bounds = bounds_of(metric);
    const char *comma = *series->labels ? "," : "";
    uint64_t total = 0;
    int bucket = 0;
    for (; bucket < METRIC_MAX_BUCKETS && bounds[bucket] > 0; bucket++) {
        total += series->counts[bucket];
        auto_free char *labels = format("%s%sle=\"%.15g\"", series->labels, comma, bounds[bucket]);
        write_sample(text, metric->name, "_bucket", labels, (double)total);
    }
    total += series->counts[bucket];
    auto_free char *labels = format("%s%sle=\"+Inf\"", series->labels, comma);
    write_sample(text, metric->name, "_bucket", labels, (double)total);
    write_sample(text, metric->name, "_sum", series->labels, series->value);
    write_sample(text, metric->name, "_count", series->labels, (double)total);
}

void metrics_write(struct buffer *text)
{
    static const char *const types[] = { "counter", "gauge", "histogram" };
    for (struct collector *collector = collectors; collector; collector = collector->next)
        collector->collect(collector->data);
    for (struct metric *metric = families; metric; metric = metric->next) {
        buffer_printf(text, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help,
                      metric->name, types[metric->type]);
        for (struct metric_series *series = metric->series; series; series = series->hh.next) {
            if (metric->type == METRIC_HISTOGRAM)
                write_histogram(text, metric, series);
            else
                write_sample(text, metric->name, "", series->labels, series->value);
        }
        buffer_add(text, metric->emitted.data, metric->emitted.length);
        buffer_free(&metric->emitted);
    }
}

static void collect_process(void *unused)
{
    static struct metric cpu = { "process_cpu_seconds_total", "User and system CPU time.",
                                 METRIC_COUNTER };
    static struct metric memory = { "process_resident_memory_bytes", "Resident memory.",
                                    METRIC_GAUGE };
    static struct metric fds = { "process_open_fds", "Open file descriptors.", METRIC_GAUGE };
    static struct metric max_fds = { "process_max_fds", "The limit on descriptors.", METRIC_GAUGE };
    struct rusage usage = { 0 };
    getrusage(RUSAGE_SELF, &usage);
    metric_set(&cpu, (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                         (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6);
    size_t resident = 0;
    uv_resident_set_memory(&resident);
    metric_set(&memory, resident);
    glob_t open = { 0 };
    if (glob("/proc/self/fd/*", GLOB_NOSORT, NULL, &open) == 0)
        metric_set(&fds, open.gl_pathc - 1); /* one was the folder's own */
    globfree(&open);
    metric_set(&max_fds, sysconf(_SC_OPEN_MAX));
}

void metrics_describe_process(const char *program)
{
    static struct metric build = { "drover_build_info", "Always 1.", METRIC_GAUGE,
                                   .labels = { "program", "version" } };
    static struct metric started = { "process_start_time_seconds", "In Unix time.", METRIC_GAUGE };
    metric_set(&build, 1, program, DROVER_VERSION);
    metric_set(&started, (double)clock_unix() / SECONDS);
    metrics_add_collector(collect_process, NULL);
}
