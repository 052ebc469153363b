#include "drover/log.h"
#include "worker/daemon/worker.h"
#include "worker/model/distribution.h"

#define ASK_INTERVAL ((millis)500)
#define ASK_TIMEOUT (5 * SECONDS)

struct survey {
    struct worker *worker;
    void (*done)(struct worker *);
    struct timer *timer;
    struct kube_call *call;
    enum clue next; /* CLUE_COUNT once all are in */
    struct buffer documents[CLUE_COUNT];
    int logged_code; /* of the last failure that was logged; -1 before any */
};

static void conclude(struct survey *survey)
{
    struct span documents[CLUE_COUNT];
    for (enum clue clue = 0; clue < CLUE_COUNT; clue++)
        documents[clue] = buffer_span(&survey->documents[clue]);
    survey->worker->environment.distribution = distribution_of(documents);
    for (enum clue clue = 0; clue < CLUE_COUNT; clue++)
        buffer_free(&survey->documents[clue]);

    log_info("reached the API server", "server", kube_config_server(survey->worker->daemon->config),
             "distribution", survey->worker->environment.distribution);
    survey->done(survey->worker);
}

static void log_failure(struct survey *survey, const struct http_reply *reply)
{
    struct kube_status status = kube_status_of(reply);
    if (status.code != survey->logged_code)
        log_warn("waiting for the API server", "server",
                 kube_config_server(survey->worker->daemon->config), "cause", status.message);
    survey->logged_code = status.code;
}

static void on_reply(void *data, const struct http_reply *reply)
{
    struct survey *survey = data;
    survey->call = NULL;
    timer_start(survey->timer, MAX(ASK_INTERVAL, MIN(reply->retry_after, ASK_TIMEOUT)));
    if (survey->next == CLUE_COUNT) {
        worker_poke(survey->worker);
        return;
    }

    /* A passing failure must not decide: workers that disagree would build different pods. */
    if (kube_succeeded(reply)) {
        buffer_add(&survey->documents[survey->next], reply->body.data, reply->body.length);
    } else if (reply->status != 403 && reply->status != 404) {
        log_failure(survey, reply);
        return;
    }
    if (++survey->next == CLUE_COUNT)
        conclude(survey);
    else
        timer_start(survey->timer, 0);
}

static void ask(void *data)
{
    struct survey *survey = data;
    bool concluded = survey->next == CLUE_COUNT;
    if (concluded && kube_reachable(survey->worker->writes)) {
        timer_start(survey->timer, ASK_INTERVAL);
        return;
    }
    struct kube_request request = { .path = clue_paths[concluded ? CLUE_VERSION : survey->next],
                                    .timeout = ASK_TIMEOUT };
    survey->call = kube_request(survey->worker->writes, &request, on_reply, survey);
}

struct survey *survey_new(struct worker *worker, void (*done)(struct worker *))
{
    struct survey *survey = xmalloc(sizeof(*survey));
    *survey = (struct survey){
        .worker = worker, .done = done, .timer = timer_new(ask, survey), .logged_code = -1
    };
    timer_start(survey->timer, 0);
    return survey;
}

void survey_free(struct survey *survey)
{
    kube_cancel(survey->call);
    timer_free(survey->timer);
    for (enum clue clue = 0; clue < CLUE_COUNT; clue++)
        buffer_free(&survey->documents[clue]);
    free(survey);
}
