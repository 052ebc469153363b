#include <math.h>

#include "bench/report.h"

#define LINE "%-15s %-46s %-18s %-18s %-9s %-12s %s"

static char *number_text(const json_t *number)
{
    double value = json_number_value(number);
    return format("%.*f",
                  json_is_integer(number) || fabs(value) >= 100 ? 0
                  : fabs(value) >= 10                           ? 1
                                                                : 2,
                  value);
}

static char *measured_text(const json_t *line, enum contender contender)
{
    const json_t *medians = json_at(line, contender_names[contender]);
    if (!json_at(medians, "samples"))
        return medians ? number_text(json_at(medians, "value")) : xstrdup("");
    return format("%lld / %lld / %lld", integer_at(medians, "p50"), integer_at(medians, "p99"),
                  integer_at(medians, "max"));
}

static char *target_text(const json_t *line)
{
    if (!json_at(line, "target"))
        return xstrdup("");
    auto_free char *limit = number_text(json_at(line, "target"));
    const char *judged = string_at(line, "judged");
    return format("%s%s%s %s", judged ? judged : "", judged ? " " : "",
                  true_at(line, "atLeast") ? ">=" : "<=", limit);
}

static void end_line(struct buffer *table)
{
    while (table->data[table->length - 1] == ' ')
        table->length--;
    buffer_add_text(table, "\n");
}

static void add_line(struct buffer *table, const json_t *line, const char *scenario)
{
    const char *unit = string_at(line, "unit");
    auto_free char *measure = format("%s%s%s%s", string_at(line, "measure"),
                                     json_at(line, "judged") ? ", p50/p99/max" : "",
                                     is_empty(unit) ? "" : ", ", unit ? unit : "");
    auto_free char *ours = measured_text(line, DROVER);
    auto_free char *baseline = measured_text(line, BASELINE);
    auto_free char *floor = measured_text(line, FLOOR);
    auto_free char *target = target_text(line);
    buffer_printf(table, LINE, scenario, measure, ours, baseline, floor, target,
                  !*target               ? ""
                  : true_at(line, "met") ? "met"
                                         : "MISSED");
    end_line(table);
}

char *summary_table(const json_t *summary)
{
    struct buffer table = { 0 };
    const json_t *previous = NULL;
    each_element(line, summary) {
        const char *study = string_at(line, "study"), *scenario = string_at(line, "scenario");
        if (!equal(study, string_at(previous, "study"))) {
            buffer_printf(&table, "%s%s: %lld clusters; median of %lld\n" LINE "\n",
                          previous ? "\n" : "", study, integer_at(line, "clusters"),
                          integer_at(line, "runs"), "SCENARIO", "MEASURE", "DROVER", "BASELINE",
                          "FLOOR", "TARGET", "RESULT");
            previous = NULL;
        }
        add_line(&table, line, equal(scenario, string_at(previous, "scenario")) ? "" : scenario);
        previous = line;
    }
    return buffer_take(&table);
}
