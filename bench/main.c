#include <libgen.h>
#include <stdio.h>

#include "bench/scenarios/scenarios.h"
#include "bench/trial.h"

#define PROGRAM "drover-bench"
#define EXIT_USAGE 2
#define MOST_CLUSTERS 1000000

struct command {
    struct options options;
    struct flag_list names, earlier;
};

static void command_free(struct command *command)
{
    flag_list_free(&command->names);
    flag_list_free(&command->earlier);
}

static char *list_studies(void)
{
    struct buffer list = { 0 };
    for (const struct study *study = studies; study->name; study++) {
        buffer_printf(&list, "\n  %-8s %5d %-10s", study->name, study->clusters,
                      study->workload->engine);
        for (const struct scenario *scenario = study->scenarios; scenario->name; scenario++)
            buffer_printf(&list, " %s", scenario->name);
    }
    return buffer_take(&list);
}

static bool is_wanted(const struct study *study, const struct flag_list *names)
{
    for (const struct scenario *scenario = study->scenarios; scenario->name; scenario++)
        if (is_chosen(study, scenario, names))
            return true;
    return false;
}

static bool check_command(const struct command *command, struct error *error)
{
    const struct options *options = &command->options;
    for (size_t i = 0; i < command->names.count; i++) {
        const struct flag_list one = { (const char *[]){ command->names.items[i], NULL }, 1 };
        const struct study *study = studies;
        while (study->name && !is_wanted(study, &one))
            study++;
        if (!study->name)
            return error_set(error, "no study or scenario %s; --help lists them", one.items[0]);
    }
    if (is_empty(options->kubeconfig) && (command->names.count || !command->earlier.count))
        return error_set(error, "--kubeconfig is required, since a run creates thousands of pods");
    if (options->window <= 0 || options->flood_time <= 0 || options->timeout <= 0)
        return error_set(error, "--window, --flood-time and --timeout must be longer than 0");
    return true;
}

static bool read_command(int argc, char **argv, struct command *command, int *exit_code)
{
    struct options *o = &command->options;
    const struct flag flags[] = {
        { "kubeconfig", 0, "FILE", "of an API server without Drover", .string = &o->kubeconfig },
        { "context", 0, "NAME", "the kubeconfig's context", .string = &o->context },
        { "bin-dir", 0, "DIR", "where the daemons are; by default, beside this program",
          .string = &o->bin_dir },
        { "baseline", 0, "FILE", "the Go operator; without it, it is left out",
          .string = &o->baseline },
        { "alone", 0, NULL, "leave out the floor and the baseline", .boolean = &o->alone },
        { "reset", 0, "PROGRAM", "empties the API server after a trial, in place of deletions",
          .string = &o->reset },
        { "real-pods", 0, NULL,
          "leave pods to the cluster's controllers; implies --alone; no probes",
          .boolean = &o->real_pods },
        { "log-dir", 0, "DIR", "for the daemons' logs", .string = &o->log_dir },
        { "json", 0, "FILE", "also write the results there", .string = &o->json },
        { "charts", 0, "DIR", "write SVG charts there", .string = &o->charts },
        { "with", 0, "FILE", "report the results of an earlier --json too",
          .list = &command->earlier },
        { "runs", 0, "COUNT", "of each trial", .integer = &o->runs, .min = 1, .max = 99 },
        { "clusters", 0, "COUNT", "0 means the study's own number", .integer = &o->clusters,
          .max = MOST_CLUSTERS },
        { "namespaces", 0, "COUNT", "that share them", .integer = &o->namespaces, .min = 1 },
        { "workers", 0, "COUNT", "0 means the study's own number", .integer = &o->workers,
          .max = 64 },
        { "rate", 0, "COUNT", "edits a second", .integer = &o->rate, .min = 1, .max = 1000 },
        { "window", 0, "DURATION", "the length of rest, churn, probe and steady",
          .duration = &o->window },
        { "cap", 0, "PERCENT", "of a core, for each worker in scale", .integer = &o->cap, .min = 1,
          .max = 100 },
        { "flood", 0, "COUNT", "clusters of the flood; 0 means twice --clusters",
          .integer = &o->flood, .max = 2 * MOST_CLUSTERS },
        { "flood-time", 0, "DURATION", "the longest that the flood is measured",
          .duration = &o->flood_time },
        { "timeout", 0, "DURATION", "give up after this long without progress",
          .duration = &o->timeout },
        { 0 },
    };
    auto_free char *known = list_studies();
    auto_free char *summary = format(
        "Starts a fleet, measures it from outside, and removes what it made.\n"
        "Studies, their clusters and their scenarios (default: all; the first always runs):%s",
        known);
    const struct command_line line = { PROGRAM,
                                       "--kubeconfig FILE [flags] [STUDY|SCENARIO...]",
                                       summary,
                                       { flags },
                                       .arguments = &command->names };
    struct error error;
    if (!flags_read(&line, argc, argv, exit_code))
        return false;
    if (check_command(command, &error))
        return true;
    fprintf(stderr, PROGRAM ": %s\n", error.text);
    *exit_code = EXIT_USAGE;
    return false;
}

static bool takes_part(const struct bench *b)
{
    bool needs_own_pods = b->contender != DROVER || b->study->answers;
    return b->contender <= (b->options.alone ? DROVER : b->study->scenarios->last) &&
           (b->contender != BASELINE || b->options.baseline) &&
           !(needs_own_pods && b->options.real_pods);
}

/* Each run starts with another contender. The first starts with Drover, which sets the specimen. */
static bool run_study(const struct command *command, const struct study *study,
                      struct findings *findings, struct error *error)
{
    for (int run = 0; run < command->options.runs; run++) {
        for (int turn = 0; turn < CONTENDERS; turn++) {
            struct bench b = { command->options, study, (run + turn) % CONTENDERS, run + 1,
                               findings };
            if (takes_part(&b) && !trial_run(&b, &command->names))
                return error_set(error, "%s", b.error.text);
            if (!report_save(&command->options, findings->results, NULL, error))
                return false;
        }
    }
    return true;
}

static bool gather(const struct command *command, struct findings *findings, struct error *error)
{
    for (size_t i = 0; i < command->earlier.count; i++)
        if (!report_load(command->earlier.items[i], findings->results, error))
            return false;
    if (is_empty(command->options.kubeconfig))
        return true;
    bool going = make_folder(command->options.log_dir, error);
    for (const struct study *study = studies; going && study->name; study++)
        going = !is_wanted(study, &command->names) || run_study(command, study, findings, error);
    return going;
}

static bool run(const struct command *command)
{
    struct findings findings = { json_array() };
    struct error error, saving;
    bool gathered = gather(command, &findings, &error);
    loop_close();

    json_auto_t *summary = summarise(findings.results);
    auto_free char *table = summary_table(summary);
    fputs(table, stdout);
    fflush(stdout);
    bool saved = !json_array_size(summary) || report_save(&command->options, findings.results,
                                                          gathered ? NULL : error.text, &saving);
    if (!gathered || !saved)
        fprintf(stderr, PROGRAM ": %s\n", gathered ? saving.text : error.text);
    json_decref(findings.results);
    json_decref(findings.specimen);
    return gathered && saved;
}

int main(int argc, char **argv)
{
    CLEANUP(command_free)
    struct command command = { {
        .log_dir = "drover-bench-logs",
        .runs = 3,
        .namespaces = 20,
        .rate = 20,
        .cap = 2,
        .window = 15 * SECONDS,
        .flood_time = 20 * SECONDS,
        .timeout = 3 * MINUTES,
    } };
    int exit_code;
    if (!read_command(argc, argv, &command, &exit_code))
        return exit_code;
    auto_free char *self = realpath("/proc/self/exe", NULL);
    if (!command.options.bin_dir)
        command.options.bin_dir = dirname(self);
    return run(&command) ? EXIT_SUCCESS : EXIT_FAILURE;
}
