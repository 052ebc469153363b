/*
 * One run of drover-bench. Scenarios are straight-line code: callbacks only note facts and times,
 * and bench_await runs the loop until those add up to what a scenario waits for.
 */
#pragma once

#include "drover/json.h"
#include "drover/kube.h"
#include "drover/loop.h"

struct options {
    const char *kubeconfig, *context, *bin_dir, *log_dir, *json, *etcd_version;
    int clusters, namespaces, workers, rate, flood;
    millis window, flood_time, timeout;
};

struct bench {
    struct options options;
    char *prefix; /* of its namespaces, and the name of the fleet's */
    struct kube_config *config;
    struct kube_client *client; /* for watches, and requests that are not measured */

    struct fleet *fleet;
    struct tenants *tenants;
    struct observer *observer;
    struct stream *stream;

    const char *scenario; /* the one running */
    json_t *results;      /* the rows of report.h */
    bool failed;
    struct error error;
};

struct scenario {
    const char *name;
    bool (*run)(struct bench *);
};

/* Keeps the first failure, which ends every wait from then on. Returns false. */
bool bench_fail(struct bench *b, const char *pattern, ...) PRINTF(2, 3);

struct progress {
    long done, total;
};

typedef struct progress progress_fn(struct bench *, void *data);

/*
 * Runs the loop until all is done, with a progress bar on a terminal. Fails once `done` has stood
 * still for --timeout. `what` completes "waiting for".
 */
bool bench_await(struct bench *b, const char *what, progress_fn *check, void *data);
bool bench_pause(struct bench *b, const char *what, millis duration);
