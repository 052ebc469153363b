/*
 * The results. A trial adds rows:
 *
 *   study, scenario, measure, contender, run, clusters, value, unit
 *   target, atLeast               Drover's value should be no more than the target, or no less
 *   judged, samples, p50, p99, max   of waits; `judged` names the one that is the value
 *   curve                         of a creation: [[seconds, clusters Ready]]
 *
 * The summary has a line for each measure: study, scenario, measure, clusters, unit, runs, target,
 * atLeast, judged, met, and under each contender's name the medians of its rows.
 */
#pragma once

#include "bench/stream.h"

#define NO_TARGET (-1)

/* Returns the row, borrowed. */
json_t *report_value(struct bench *b, const char *measure, double value, const char *unit,
                     double target);

/* The target is for the statistic `judged`: "p99" or "max". Without samples it is missed. */
void report_latencies(struct bench *b, const char *measure, struct latencies latencies,
                      const char *judged, millis target);

json_t *summarise(const json_t *results);
const json_t *summary_line(const json_t *summary, const char *study, const char *scenario,
                           const char *measure);
char *summary_table(const json_t *summary);
json_t *summary_charts(const json_t *summary); /* {file name: SVG text} */

/* Writes what --json and --charts ask for. `failure` may be NULL. */
bool report_save(const struct options *options, const json_t *results, const char *failure,
                 struct error *error);
bool report_load(const char *path, json_t *results, struct error *error); /* appends */
bool make_folder(const char *path, struct error *error);                  /* unless it exists */
