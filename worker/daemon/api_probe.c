#include "drover/log.h"
#include "worker/daemon/worker.h"
#include "worker/model/distribution.h"

#define ASK_INTERVAL ((millis)500)
#define ASK_TIMEOUT (5 * SECONDS)

struct api_probe {
    struct worker *worker;
    void (*done)(struct worker *);
    struct timer *timer;
    struct kube_call *call;
    enum clue next; /* CLUE_COUNT once all are in */
    struct buffer documents[CLUE_COUNT];
    int logged_code; /* of the last failure that was logged; -1 before any */
};

static void conclude(struct api_probe *probe)
{
    struct span documents[CLUE_COUNT];
    for (enum clue clue = 0; clue < CLUE_COUNT; clue++)
        documents[clue] = buffer_span(&probe->documents[clue]);
    probe->worker->environment.distribution = distribution_of(documents);
    for (enum clue clue = 0; clue < CLUE_COUNT; clue++)
        buffer_free(&probe->documents[clue]);

    log_info("reached the API server", "server", kube_config_server(probe->worker->daemon->config),
             "distribution", probe->worker->environment.distribution);
    probe->done(probe->worker);
}

static void log_failure(struct api_probe *probe, const struct http_reply *reply)
{
    struct kube_status status = kube_status_of(reply);
    if (status.code != probe->logged_code)
        log_warn("waiting for the API server", "server",
                 kube_config_server(probe->worker->daemon->config), "cause", status.message);
    probe->logged_code = status.code;
}

static void on_reply(void *data, const struct http_reply *reply)
{
    struct api_probe *probe = data;
    probe->call = NULL;
    timer_start(probe->timer, MAX(ASK_INTERVAL, MIN(reply->retry_after, ASK_TIMEOUT)));
    if (probe->next == CLUE_COUNT) {
        worker_poke(probe->worker);
        return;
    }

    /* A passing failure must not decide: workers that disagree would build different pods. */
    if (kube_succeeded(reply)) {
        buffer_add(&probe->documents[probe->next], reply->body.data, reply->body.length);
    } else if (reply->status != 403 && reply->status != 404) {
        log_failure(probe, reply);
        return;
    }
    if (++probe->next == CLUE_COUNT)
        conclude(probe);
    else
        timer_start(probe->timer, 0);
}

static void ask(void *data)
{
    struct api_probe *probe = data;
    bool concluded = probe->next == CLUE_COUNT;
    if (concluded && kube_reachable(probe->worker->writes)) {
        timer_start(probe->timer, ASK_INTERVAL);
        return;
    }
    struct kube_request request = { .path = clue_paths[concluded ? CLUE_VERSION : probe->next],
                                    .timeout = ASK_TIMEOUT };
    probe->call = kube_request(probe->worker->writes, &request, on_reply, probe);
}

struct api_probe *api_probe_new(struct worker *worker, void (*done)(struct worker *))
{
    struct api_probe *probe = xmalloc(sizeof(*probe));
    *probe = (struct api_probe){
        .worker = worker, .done = done, .timer = timer_new(ask, probe), .logged_code = -1
    };
    timer_start(probe->timer, 0);
    return probe;
}

void api_probe_free(struct api_probe *probe)
{
    kube_cancel(probe->call);
    timer_free(probe->timer);
    for (enum clue clue = 0; clue < CLUE_COUNT; clue++)
        buffer_free(&probe->documents[clue]);
    free(probe);
}
