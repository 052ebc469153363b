#include <errno.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench/scenarios/scenarios.h"
#include "drover/encoding.h"
#include "drover/flags.h"

#define PROGRAM "drover-bench"
#define EXIT_USAGE 2
#define MOST_CLUSTERS 1000000

/* In the order that they run. */
static const struct scenario scenarios[] = {
    { "create", run_create },
    { "rest", run_rest },
    { "baseline", run_baseline },
    { "worker-added", run_worker_added },
    { "worker-stopped", run_worker_stopped },
    { "leader-stopped", run_leader_stopped },
    { "leader-killed", run_leader_killed },
    { "worker-killed", run_worker_killed },
    { "worker-frozen", run_worker_frozen },
    { "balance", run_balance },
    { "flood", run_flood },
    { 0 },
};

static bool is_chosen(const struct scenario *scenario, const struct flag_list *names)
{
    return !names->count || scenario->run == run_create || is_listed(names->items, scenario->name);
}

static char *scenario_names(void)
{
    struct buffer names = { 0 };
    for (const struct scenario *scenario = scenarios; scenario->name; scenario++)
        buffer_printf(&names, "%s%s", names.length ? ", " : "", scenario->name);
    return buffer_take(&names);
}

static bool check_options(struct options *options, const struct flag_list *names,
                          struct error *error)
{
    for (size_t i = 0; i < names->count; i++) {
        const struct scenario *scenario = scenarios;
        while (scenario->name && !equal(scenario->name, names->items[i]))
            scenario++;
        auto_free char *known = scenario_names();
        if (!scenario->name)
            return error_set(error, "no scenario %s; there are: %s", names->items[i], known);
    }
    if (is_empty(options->kubeconfig))
        return error_set(error, "--kubeconfig is required, since a run creates thousands of pods");
    if (options->window <= 0 || options->flood_time <= 0 || options->timeout <= 0)
        return error_set(error, "--window, --flood-time and --timeout must be longer than 0");
    options->namespaces = MIN(options->namespaces, options->clusters);
    options->flood = options->flood ? options->flood : 2 * options->clusters;
    return true;
}

static bool read_options(int argc, char **argv, struct options *o, struct flag_list *names,
                         int *exit_code)
{
    const struct flag flags[] = {
        { "kubeconfig", 0, "FILE", "of an API server without Drover", .string = &o->kubeconfig },
        { "context", 0, "NAME", "the kubeconfig's context", .string = &o->context },
        { "bin-dir", 0, "DIR", "where the daemons are; by default, beside this program",
          .string = &o->bin_dir },
        { "log-dir", 0, "DIR", "for the daemons' logs", .string = &o->log_dir },
        { "json", 0, "FILE", "also write the results there", .string = &o->json },
        { "clusters", 0, "COUNT", "etcd clusters", .integer = &o->clusters, .min = 1,
          .max = MOST_CLUSTERS },
        { "namespaces", 0, "COUNT", "that share them", .integer = &o->namespaces, .min = 1 },
        { "etcd-version", 0, "VERSION", "their spec.version", .string = &o->etcd_version },
        { "workers", 0, "COUNT", "worker processes", .integer = &o->workers, .min = 2, .max = 64 },
        { "rate", 0, "COUNT", "edits a second", .integer = &o->rate, .min = 1, .max = 1000 },
        { "window", 0, "DURATION", "the length of rest and baseline", .duration = &o->window },
        { "flood", 0, "COUNT", "clusters of the flood; 0 means twice --clusters",
          .integer = &o->flood, .max = 2 * MOST_CLUSTERS },
        { "flood-time", 0, "DURATION", "the longest that the flood is measured",
          .duration = &o->flood_time },
        { "timeout", 0, "DURATION", "give up after this long without progress",
          .duration = &o->timeout },
        { 0 },
    };
    auto_free char *known = scenario_names();
    auto_free char *summary =
        format("Starts a fleet, measures it from outside, and removes what it made.\n"
               "Scenarios (default: all; create always runs): %s.",
               known);
    const struct command_line line = {
        PROGRAM, "--kubeconfig FILE [flags] [SCENARIO...]", summary, { flags }, .arguments = names
    };
    struct error error;
    if (!flags_read(&line, argc, argv, exit_code))
        return false;
    if (check_options(o, names, &error))
        return true;
    fprintf(stderr, PROGRAM ": %s\n", error.text);
    *exit_code = EXIT_USAGE;
    return false;
}

static bool connect_to_api(struct bench *b)
{
    const struct kube_config_options options = { b->options.kubeconfig, b->options.context, PROGRAM,
                                                 b->prefix };
    struct error error;
    b->config = kube_config_load(&options, &error);
    if (!b->config)
        return bench_fail(b, "%s", error.text);
    b->client = kube_client_new(b->config);
    return true;
}

static void measure(struct bench *b, const struct flag_list *names)
{
    b->tenants = tenants_new(b);
    if (!tenants_prepare(b))
        return;
    if (mkdir(b->options.log_dir, 0700) != 0 && errno != EEXIST) {
        bench_fail(b, "create %s: %s", b->options.log_dir, strerror(errno));
        return;
    }
    b->fleet = fleet_new(b);
    b->stream = stream_new(b);
    b->observer = observer_new(b);
    fleet_restore(b);
    for (const struct scenario *scenario = scenarios; scenario->name && !b->failed; scenario++) {
        if (!is_chosen(scenario, names))
            continue;
        b->scenario = scenario->name;
        if (!isatty(STDERR_FILENO))
            fprintf(stderr, "Running %s\n", scenario->name);
        scenario->run(b);
    }
}

/* Runs after a failure too. Another signal, or another failure, ends it. */
static void clean_up(struct bench *b)
{
    b->scenario = "clean-up";
    stream_free(TAKE(b->stream));
    observer_free(TAKE(b->observer));
    if (b->fleet && !b->failed)
        fleet_stop(b);
    fleet_free(TAKE(b->fleet));

    struct bench before = *b;
    b->failed = false;
    if (b->tenants && !tenants_remove(b))
        fprintf(stderr, PROGRAM ": left namespaces %s*: %s\n", b->prefix, b->error.text);
    if (before.failed) {
        b->failed = true;
        b->error = before.error;
    }
    tenants_free(b);
    kube_client_free(b->client);
    kube_config_free(b->config);
}

static void on_signal(void *bench)
{
    bench_fail(bench, "interrupted");
}

static bool run(struct options options, const struct flag_list *names)
{
    char id[3];
    random_bytes(id, sizeof id);
    auto_free char *digits = hex_encode((struct span){ id, sizeof id });
    auto_free char *prefix = format(PROGRAM "-%s", digits);
    auto_free char *self = realpath("/proc/self/exe", NULL);
    json_auto_t *results = json_array();
    if (!options.bin_dir)
        options.bin_dir = dirname(self);
    struct bench b = { options, prefix, .scenario = "set-up", .results = results };

    struct signal_handler *interrupt = signal_handler_new(SIGINT, on_signal, &b);
    struct signal_handler *terminate = signal_handler_new(SIGTERM, on_signal, &b);
    if (connect_to_api(&b))
        measure(&b, names);
    clean_up(&b);
    signal_handler_free(interrupt);
    signal_handler_free(terminate);
    loop_close();

    if (json_array_size(results))
        report_print(&b);
    if (options.json)
        report_save(&b, options.json);
    if (b.failed)
        fprintf(stderr, PROGRAM ": %s\n", b.error.text);
    return !b.failed;
}

int main(int argc, char **argv)
{
    struct options options = {
        .log_dir = "drover-bench-logs",
        .etcd_version = "3.6.18",
        .clusters = 1000,
        .namespaces = 20,
        .workers = 3,
        .rate = 20,
        .window = 10 * SECONDS,
        .flood_time = 20 * SECONDS,
        .timeout = 3 * MINUTES,
    };
    CLEANUP(flag_list_free) struct flag_list names = { 0 };
    int exit_code;
    if (!read_options(argc, argv, &options, &names, &exit_code))
        return exit_code;
    return run(options, &names) ? EXIT_SUCCESS : EXIT_FAILURE;
}
