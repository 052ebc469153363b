/* Takes the median of each measure over the runs, and judges it. */
#include "bench/report.h"

/* Targets for Drover's median, as a multiple of another contender's. */
static const struct comparison {
    const char *scenario, *measure;
    enum contender other;
    double most;
} comparisons[] = {
    { "create", "time", FLOOR, 1.15 },
    { "create", "time", BASELINE, 1 },
    { "create", "CPU per cluster", BASELINE, 1.0 / 4 },
    { "create", "peak memory", BASELINE, 1.0 / 5 },
    { "restart", "time from grant or election", BASELINE, 1 },
};

static bool is_of(const json_t *row, const char *study, const char *scenario, const char *measure)
{
    return equal(string_at(row, "study"), study) && equal(string_at(row, "scenario"), scenario) &&
           equal(string_at(row, "measure"), measure);
}

const json_t *summary_line(const json_t *summary, const char *study, const char *scenario,
                           const char *measure)
{
    each_element(line, summary)
        if (is_of(line, study, scenario, measure))
            return line;
    return NULL;
}

/* The row that `rank` others come before, by `key`. */
static const json_t *ranked(const json_t *rows, const char *key, size_t rank)
{
    each_element(row, rows) {
        size_t before = 0;
        each_element(other, rows) {
            double ours = json_number_value(json_at(row, key)),
                   theirs = json_number_value(json_at(other, key));
            before += theirs < ours || (theirs == ours && other_index < row_index);
        }
        if (before == rank)
            return row;
    }
    return NULL;
}

/* Of an even number, the greater. What should never happen counts if it did in any run. */
static json_t *medians(const json_t *rows)
{
    static const char *const keys[] = { "value", "samples", "p50", "p99", "max" };
    const json_t *target = json_at(json_array_get(rows, 0), "target");
    size_t count = json_array_size(rows);
    size_t rank = target && !json_number_value(target) ? count - 1 : count / 2;
    json_t *result = json_make("{least: %p, most: %p, curve: %p}",
                               json_share(json_at(ranked(rows, "value", 0), "value")),
                               json_share(json_at(ranked(rows, "value", count - 1), "value")),
                               json_share(json_at(ranked(rows, "value", rank), "curve")));
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        json_put(result, json_share(json_at(ranked(rows, keys[i], rank), keys[i])), keys[i]);
    return result;
}

static double value_of(const json_t *line, enum contender contender)
{
    return json_number_value(json_at(line, contender_names[contender], "value"));
}

static void judge(json_t *line)
{
    if (!json_at(line, "target"))
        return;
    double value = value_of(line, DROVER), target = json_number_value(json_at(line, "target"));
    bool is_sampled = !json_at(line, "judged") || integer_at(line, "drover", "samples");
    bool is_within = true_at(line, "atLeast") ? value >= target : value <= target;
    json_put(line, json_boolean(is_sampled && is_within), "met");
}

static json_t *summarise_measure(const json_t *results, const json_t *first)
{
    static const char *const kept[] = { "study", "scenario", "measure", "clusters",
                                        "unit",  "target",   "atLeast", "judged" };
    json_t *line = json_object();
    for (size_t i = 0; i < ARRAY_LEN(kept); i++)
        json_put(line, json_share(json_at(first, kept[i])), kept[i]);
    for (enum contender contender = 0; contender < CONTENDERS; contender++) {
        json_auto_t *rows = json_array();
        each_element(row, results)
            if (equal(string_at(row, "contender"), contender_names[contender]) &&
                is_of(row, string_at(first, "study"), string_at(first, "scenario"),
                      string_at(first, "measure")))
                json_array_append(rows, row);
        if (!json_array_size(rows))
            continue;
        json_put(line, medians(rows), contender_names[contender]);
        json_object_update_missing_new(line, json_make("{runs: %zu}", json_array_size(rows)));
    }
    judge(line);
    return line;
}

static void add_comparisons(json_t *summary, const json_t *line)
{
    for (const struct comparison *c = comparisons; c < comparisons + ARRAY_LEN(comparisons); c++) {
        if (!is_of(line, string_at(line, "study"), c->scenario, c->measure) ||
            !value_of(line, c->other))
            continue;
        auto_free char *measure = format("%s, to the %s's", c->measure, contender_names[c->other]);
        json_t *ratio = json_make(
            "{study: %s, scenario: %s, measure: %s, unit: x, target: %p, drover: {value: %p}}",
            string_at(line, "study"), c->scenario, measure, json_real(c->most),
            json_real(value_of(line, DROVER) / value_of(line, c->other)));
        judge(ratio);
        json_array_append_new(summary, ratio);
    }
}

static bool is_beside(const json_t *a, const json_t *b)
{
    return is_of(a, string_at(b, "study"), string_at(b, "scenario"), string_at(a, "measure"));
}

/* A scenario's lines stay together, whichever contender first reports them. */
json_t *summarise(const json_t *results)
{
    json_t *summary = json_array();
    each_element(opener, results) {
        each_element(row, results) {
            if (!is_beside(row, opener) ||
                summary_line(summary, string_at(row, "study"), string_at(row, "scenario"),
                             string_at(row, "measure")))
                continue;
            json_t *line = summarise_measure(results, row);
            json_array_append_new(summary, line);
            add_comparisons(summary, line);
        }
    }
    return summary;
}
