/* The results: rows that are kept as JSON, and printed as a table at the end. */
#pragma once

#include "bench/stream.h"

#define NO_TARGET (-1)

/* A row of the running scenario. It meets its target if it is no greater. */
void report_value(struct bench *b, const char *measure, double value, const char *unit,
                  double target);

/* The target is for the statistic `judged`: "p99" or "max". Without samples it is missed. */
void report_latencies(struct bench *b, const char *measure, struct latencies latencies,
                      const char *judged, millis target);

void report_print(const struct bench *b);
bool report_save(struct bench *b, const char *path);
