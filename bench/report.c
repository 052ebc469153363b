#include "bench/report.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "bench/fleet.h"

#define REPORT_VERSION 1
#define LINE "%-15s %-34s %-14s %-46s %s\n"

static json_t *number(double value)
{
    return value == floor(value) ? json_integer((json_int_t)value) : json_real(value);
}

static json_t *add_row(struct bench *b, const char *measure, double value, const char *unit,
                       double target)
{
    json_t *row = json_make("{scenario: %s, measure: %s, value: %p, unit: %s}", b->scenario,
                            measure, number(value), unit);
    if (target != NO_TARGET)
        json_object_update_new(
            row, json_make("{target: %p, met: %p}", number(target), json_boolean(value <= target)));
    json_array_append_new(b->results, row);
    return row;
}

void report_value(struct bench *b, const char *measure, double value, const char *unit,
                  double target)
{
    add_row(b, measure, value, unit, target);
}

void report_latencies(struct bench *b, const char *measure, struct latencies latencies,
                      const char *judged, millis target)
{
    millis value = equal(judged, "p99") ? latencies.p99 : latencies.max;
    json_t *row = add_row(b, measure, (double)value, "ms", (double)target);
    json_object_update_new(
        row, json_make("{judged: %s, samples: %ld, p50: %ld, p99: %ld, max: %ld}", judged,
                       latencies.count, latencies.p50, latencies.p99, latencies.max));
    if (!latencies.count && target != NO_TARGET)
        json_put(row, json_false(), "met");
}

static char *amount_text(const json_t *row, const char *key)
{
    const json_t *amount = json_at(row, key);
    const char *unit = string_at(row, "unit");
    return format("%.*f%s%s", json_is_integer(amount) ? 0 : 2, json_number_value(amount),
                  *unit ? " " : "", unit);
}

static char *measured_text(const json_t *row)
{
    if (!json_at(row, "samples"))
        return amount_text(row, "value");
    return format("p50 %4lld  p99 %5lld  max %5lld ms  of %lld", integer_at(row, "p50"),
                  integer_at(row, "p99"), integer_at(row, "max"), integer_at(row, "samples"));
}

static void print_row(const json_t *row, const char *scenario)
{
    auto_free char *measured = measured_text(row), *limit = amount_text(row, "target");
    const char *judged = string_at(row, "judged");
    auto_free char *target = format("%s%s%s", judged ? judged : "", judged ? " " : "", limit);
    bool has_target = json_at(row, "target");
    printf(LINE, scenario, string_at(row, "measure"), has_target ? target : "-", measured,
           !has_target           ? "-"
           : true_at(row, "met") ? "met"
                                 : "MISSED");
}

void report_print(const struct bench *b)
{
    printf("%d etcd clusters in %d namespaces; %d coordinators, %d workers; %d edits a second\n\n",
           b->options.clusters, b->options.namespaces, COORDINATORS, b->options.workers,
           b->options.rate);
    printf(LINE, "SCENARIO", "MEASURE", "TARGET", "MEASURED", "RESULT");
    const char *previous = NULL;
    each_element(row, b->results) {
        const char *scenario = string_at(row, "scenario");
        print_row(row, equal(scenario, previous) ? "" : scenario);
        previous = scenario;
    }
    fflush(stdout);
}

bool report_save(struct bench *b, const char *path)
{
    const struct options *options = &b->options;
    json_auto_t *report =
        json_make("{version: %d, drover: %s, cpus: %ld, clusters: %d, namespaces: %d, flood: %d,"
                  " coordinators: %d, workers: %d, rate: %d, error: %s, results: %p}",
                  REPORT_VERSION, DROVER_VERSION, sysconf(_SC_NPROCESSORS_ONLN), options->clusters,
                  options->namespaces, options->flood, COORDINATORS, options->workers,
                  options->rate, b->failed ? b->error.text : NULL, json_share(b->results));
    if (json_dump_file(report, path, JSON_INDENT(2) | JSON_REAL_PRECISION(6)) != 0)
        return bench_fail(b, "write %s: %s", path, strerror(errno));
    return true;
}
