#include "bench/trial.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "bench/fleet.h"
#include "bench/kubelet.h"
#include "bench/members.h"
#include "bench/observer.h"
#include "bench/stream.h"
#include "common/io/process.h"
#include "drover/encoding.h"

#define PROGRAM "drover-bench"

bool is_chosen(const struct study *study, const struct scenario *scenario,
               const struct flag_list *names)
{
    /* Several studies begin with `create`; by itself it means that of the comparison. */
    bool is_own_name = scenario != study->scenarios || scenario->last != DROVER ||
                       !equal(scenario->name, "create");
    return !names->count || is_listed(names->items, study->name) ||
           (is_own_name && is_listed(names->items, scenario->name));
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
    b->fleet = fleet_new(b);
    b->members = b->study->answers ? members_new(b) : NULL;
    b->kubelet = b->options.real_pods ? NULL : kubelet_new(b);
    b->stream = stream_new(b);
    b->observer = observer_new(b);
    fleet_restore(b);
    const struct scenario *first = b->study->scenarios;
    for (const struct scenario *scenario = first; scenario->name && !b->failed; scenario++) {
        if (b->contender > scenario->last ||
            (scenario != first && !is_chosen(b->study, scenario, names)))
            continue;
        b->scenario = scenario->name;
        if (!isatty(STDERR_FILENO))
            fprintf(stderr, "Running %s: %s, %s, run %d\n", scenario->name, b->study->name,
                    contender_names[b->contender], b->run);
        scenario->run(b);
    }
}

struct reset {
    struct bench *bench;
    struct process *process;
};

static void on_reset(void *data, const struct process_result *result)
{
    struct reset *reset = data;
    reset->process = NULL;
    if (result->error)
        bench_fail(reset->bench, "--reset: %s", result->error);
}

static struct progress has_reset(struct bench *b, void *data)
{
    return (struct progress){ !((struct reset *)data)->process, 1 };
}

static bool reset_server(struct bench *b)
{
    const struct process_request request = { (const char *const[]){ b->options.reset, NULL },
                                             .interactive = true, .timeout = b->options.timeout };
    struct reset reset = { b };
    writer_free(TAKE(b->tenants->writer));
    reset.process = process_run(&request, on_reset, &reset);
    bench_await(b, "a new API server", has_reset, &reset);
    process_cancel(reset.process);
    return !b->failed;
}

/* Runs after a failure too. Another signal, or another failure, ends it. */
static void clean_up(struct bench *b)
{
    b->scenario = "clean-up";
    stream_free(TAKE(b->stream));
    observer_free(TAKE(b->observer));
    kubelet_free(TAKE(b->kubelet));
    if (b->fleet && !b->failed)
        fleet_stop(b);
    fleet_free(TAKE(b->fleet));
    members_free(TAKE(b->members));

    struct bench before = *b;
    b->failed = false;
    bool made_any = b->tenants && json_array_size(b->tenants->made);
    if (made_any && !(b->options.reset ? reset_server(b) : tenants_remove(b)))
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

static void take_study_defaults(struct options *options, const struct study *study)
{
    options->clusters = options->clusters ? options->clusters : study->clusters;
    options->workers = options->workers ? options->workers : study->workers;
    options->flood = options->flood ? options->flood : 2 * options->clusters;
    options->namespaces = MIN(options->namespaces, options->clusters);
}

bool trial_run(struct bench *b, const struct flag_list *names)
{
    char id[3];
    random_bytes(id, sizeof id);
    auto_free char *digits = hex_encode((struct span){ id, sizeof id });
    b->prefix = format(PROGRAM "-%s", digits);
    b->scenario = "set-up";
    take_study_defaults(&b->options, b->study);

    struct signal_handler *interrupt = signal_handler_new(SIGINT, on_signal, b);
    struct signal_handler *terminate = signal_handler_new(SIGTERM, on_signal, b);
    if (connect_to_api(b))
        measure(b, names);
    clean_up(b);
    signal_handler_free(interrupt);
    signal_handler_free(terminate);
    free(TAKE(b->prefix));
    return !b->failed;
}
