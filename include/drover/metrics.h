/*
 * Prometheus metrics. Declare a family in static storage; it appears when it is first used:
 *
 *     static struct metric passes = { "drover_passes_total", "Passes run.", METRIC_COUNTER,
 *                                     .labels = { "engine", "result" } };
 *     metric_add(&passes, 1, engine, "ok");
 *
 * An update costs one hash lookup. Label values are copied; keep their number bounded.
 */
#pragma once

#include "drover/base.h"

#define METRIC_MAX_LABELS 4
#define METRIC_MAX_BUCKETS 16

enum metric_type { METRIC_COUNTER, METRIC_GAUGE, METRIC_HISTOGRAM };

struct metric {
    const char *name, *help;
    enum metric_type type;
    const char *labels[METRIC_MAX_LABELS];
    double buckets[METRIC_MAX_BUCKETS]; /* rising, positive bounds; default: 1 ms to 60 s */

    /* Private. */
    struct metric_series *series;
    struct buffer emitted;
    struct metric *next;
    bool registered;
};

/* Each takes the family, a number, and then one value for each label. */
#define metric_add(metric, ...) METRIC_UPDATE(metric_add_to, metric, __VA_ARGS__, NULL)
#define metric_set(metric, ...) METRIC_UPDATE(metric_set_to, metric, __VA_ARGS__, NULL)
#define metric_observe(metric, ...) METRIC_UPDATE(metric_observe_in, metric, __VA_ARGS__, NULL)
#define METRIC_UPDATE(function, metric, number, ...)                                               \
    function((metric), (double)(number), (const char *const[METRIC_MAX_LABELS + 1]){ __VA_ARGS__ })
void metric_add_to(struct metric *metric, double amount, const char *const *values);
void metric_set_to(struct metric *metric, double value, const char *const *values);
void metric_observe_in(struct metric *metric, double value, const char *const *values);

/* For collectors: a sample for this scrape alone, printed at once and never looked up. So it suits
 * many series that come and go, but the same label values must not be given twice. */
#define metric_emit(metric, ...) METRIC_UPDATE(metric_emit_in, metric, __VA_ARGS__, NULL)
void metric_emit_in(struct metric *metric, double value, const char *const *values);

void metric_clear(struct metric *metric); /* forgets every series */

/* A collector runs before each scrape, to set gauges. Scrapes end when the daemon's loop does. */
typedef void metrics_collector_fn(void *data);
void metrics_add_collector(metrics_collector_fn *collect, void *data);

/* Adds CPU time, memory, descriptors, and drover_build_info{program,version}. */
void metrics_describe_process(const char *program);

void metrics_write(struct buffer *text); /* appends text format 0.0.4 */
