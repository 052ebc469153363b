#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench/report.h"

#define REPORT_VERSION 1
#define LARGEST_REPORT (64 << 20)

bool make_folder(const char *path, struct error *error)
{
    return mkdir(path, 0755) == 0 || errno == EEXIST ||
           error_set(error, "create %s: %s", path, strerror(errno));
}

static bool write_text(const char *path, const char *text, struct error *error)
{
    FILE *file = fopen(path, "we");
    bool written = file && fputs(text, file) >= 0;
    if (file)
        written &= fclose(file) == 0;
    return written || error_set(error, "write %s: %s", path, strerror(errno));
}

bool report_load(const char *path, json_t *results, struct error *error)
{
    auto_buffer text = { 0 };
    if (!read_file(path, LARGEST_REPORT, &text, error))
        return false;
    json_auto_t *report = json_parse(buffer_span(&text), error);
    if (!report)
        return error_wrap(error, "%s", path);
    bool is_sound = integer_at(report, "version") == REPORT_VERSION;
    each_element(row, json_at(report, "results"))
        is_sound &= string_at(row, "study") && string_at(row, "scenario") &&
                    string_at(row, "measure") && json_is_number(json_at(row, "value"));
    if (!is_sound || json_array_extend(results, json_at(report, "results")) != 0)
        return error_set(error, "%s: not what --json of this drover-bench writes", path);
    return true;
}

bool report_save(const struct options *options, const json_t *results, const char *failure,
                 struct error *error)
{
    json_auto_t *summary = summarise(results);
    json_auto_t *report = json_make(
        "{version: %d, drover: %s, cpus: %ld, rate: %d, error: %s, summary: %p, results: %p}",
        REPORT_VERSION, DROVER_VERSION, sysconf(_SC_NPROCESSORS_ONLN), options->rate, failure,
        json_share(summary), json_share(results));
    auto_free char *text = json_dumps(report, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    if (options->json && !write_text(options->json, text, error))
        return false;
    json_auto_t *charts = options->charts ? summary_charts(summary) : NULL;
    each_field(name, svg, charts) {
        auto_free char *path = format("%s/%s", options->charts, name);
        if (!make_folder(options->charts, error) ||
            !write_text(path, json_string_value(svg), error))
            return false;
    }
    return true;
}
