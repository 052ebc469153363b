#include <math.h>

#include "bench/report.h"

static json_t *number(double value)
{
    return value == floor(value) ? json_integer((json_int_t)value) : json_real(value);
}

json_t *report_value(struct bench *b, const char *measure, double value, const char *unit,
                     double target)
{
    bool has_target = target != NO_TARGET && b->contender == DROVER;
    json_t *row =
        json_make("{study: %s, scenario: %s, measure: %s, contender: %s, run: %d,"
                  " clusters: %d, value: %p, unit: %s, target: %p}",
                  b->study->name, b->scenario, measure, contender_names[b->contender], b->run,
                  b->options.clusters, number(value), unit, has_target ? number(target) : NULL);
    json_array_append_new(b->findings->results, row);
    return row;
}

void report_latencies(struct bench *b, const char *measure, struct latencies latencies,
                      const char *judged, millis target)
{
    millis value = equal(judged, "p99") ? latencies.p99 : latencies.max;
    json_object_update_new(report_value(b, measure, (double)value, "ms", (double)target),
                           json_make("{judged: %s, samples: %ld, p50: %ld, p99: %ld, max: %ld}",
                                     judged, latencies.count, latencies.p50, latencies.p99,
                                     latencies.max));
}
