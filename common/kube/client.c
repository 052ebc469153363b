#include "common/kube/client.h"

#include <utlist.h>

#include "drover/log.h"
#include "drover/loop.h"
#include "drover/metrics.h"

#define DEFAULT_REPLY_LIMIT ((size_t)64 << 20)

struct kube_call {
    struct kube_client *client;
    char *method, *path, *content_type, *accept;
    struct buffer body;
    millis deadline;
    size_t reply_limit;
    void (*on_data)(void *data, struct span piece);
    http_reply_fn *on_reply;
    void *data;

    /* While it waits for credentials. */
    struct credential_waiter waiter;
    struct timer *timer;

    /* While it is out. */
    struct pool *pool;
    struct http_call *http;
    millis began;
    uint64_t generation;
    bool counted;

    struct buffer refusal; /* the body of a first 401 */
    struct kube_call *prev, *next;
};

struct kube_client *kube_client_new(struct kube_config *config)
{
    struct kube_client *client = xmalloc(sizeof(*client));
    *client = (struct kube_client){ .config = config };
    pools_open(client);
    return client;
}

void kube_client_free(struct kube_client *client)
{
    if (!client)
        return;
    struct kube_call *call, *next;
    DL_FOREACH_SAFE(client->calls, call, next)
        kube_cancel(call);
    pools_close(client);
    free(client);
}

bool kube_reachable(const struct kube_client *client)
{
    return client->config->reachable;
}

uint64_t kube_outages(const struct kube_client *client)
{
    return client->config->outages;
}

void kube_cancel(struct kube_call *call)
{
    if (!call)
        return;
    DL_DELETE(call->client->calls, call);
    credentials_withdraw(call->client->config, &call->waiter);
    timer_free(call->timer);
    if (call->http) {
        http_cancel(call->http);
        pool_leave(call->pool, call->on_data != NULL);
    }
    free(call->method);
    free(call->path);
    free(call->content_type);
    free(call->accept);
    buffer_free(&call->body);
    buffer_free(&call->refusal);
    free(call);
}

static void conclude(struct kube_call *call, const struct http_reply *reply)
{
    http_reply_fn *on_reply = call->on_reply;
    void *data = call->data;
    kube_cancel(call);
    on_reply(data, reply);
}

static void conclude_unsent(struct kube_call *call, enum http_outcome outcome, const char *why)
{
    conclude(call, &(struct http_reply){ outcome, .body = span_of(""), .error = why });
}

static void count(struct kube_call *call, int status)
{
    static struct metric requests = { "rest_client_requests_total", "Requests to the API server.",
                                      METRIC_COUNTER, .labels = { "code", "method", "host" } };
    if (call->counted)
        return;
    call->counted = true;
    const char *code = log_number(status);
    metric_add(&requests, 1, status ? code : "<error>", call->method,
               call->client->config->url.authority);
    log_debug("request", "method", call->method, "path", call->path, "code", code, "ms",
              log_number(clock_now() - call->began));
}

/* As in client-go: to the end of the body, and not for watches. */
static void time_call(const struct kube_call *call)
{
    static struct metric duration = {
        "rest_client_request_duration_seconds", "Time that a request to the API server took.",
        METRIC_HISTOGRAM, .labels = { "verb", "host" },
        .buckets = { 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60 }
    };
    if (contains(call->path, "watch="))
        return;
    metric_observe(&duration, (double)(clock_now() - call->began) / SECONDS, call->method,
                   call->client->config->url.authority);
}

static void on_piece(void *data, struct span piece)
{
    struct kube_call *call = data;
    count(call, 200);
    server_answered(call->client->config, http_client_heard_at(pool_http(call->pool)));
    call->on_data(call->data, piece);
}

static void on_wait_over(void *call)
{
    conclude_unsent(call, HTTP_TIMED_OUT, "timed out waiting for the credential plugin");
}

/* If it has none yet, the call is resumed later, or times out. */
static bool has_credentials(struct kube_call *call)
{
    if (credentials_ready(call->client->config, &call->waiter))
        return true;
    call->timer = timer_new(on_wait_over, call);
    timer_start_at(call->timer, call->deadline);
    return false;
}

static void resume(void *data, const char *failure);

static void on_http_reply(void *data, const struct http_reply *reply)
{
    struct kube_call *call = data;
    call->http = NULL;
    count(call, reply->status);
    time_call(call);
    pool_judge(call->pool, call->began, reply);
    pool_leave(call->pool, call->on_data != NULL);
    if (reply->status != 401 || call->refusal.data) {
        conclude(call, reply);
        return;
    }
    buffer_add(&call->refusal, reply->body.data, reply->body.length);
    credentials_refused(call->client->config, call->generation);
    if (has_credentials(call))
        resume(call, NULL);
}

static char *url_of(const struct kube_call *call)
{
    const char *base = call->client->config->base_url;
    if (equal(call->method, "GET") || call->deadline == NEVER || contains(call->path, "timeout="))
        return format("%s%s", base, call->path);
    /* The server gives up when we do, even if it never learns that we hung up. */
    return format("%s%s%ctimeout=%ldms", base, call->path, contains(call->path, "?") ? '&' : '?',
                  (long)MAX(1, call->deadline - call->began));
}

static void send_call(struct kube_call *call)
{
    const struct kube_config *config = call->client->config;
    call->began = clock_now();
    call->generation = config->generation;
    call->counted = false;
    auto_free char *url = url_of(call);
    struct http_request request = {
        .method = call->method,
        .url = url,
        .content_type = call->content_type,
        .accept = call->accept,
        .body = buffer_span(&call->body),
        .deadline = call->deadline,
        .reply_limit = call->reply_limit,
        .on_data = call->on_data ? on_piece : NULL,
    };
    config_address(config, &request);
    call->pool = pool_enter(call->client, call->on_data != NULL);
    call->http = http_send(pool_http(call->pool), &request, on_http_reply, call);
}

static void resume(void *data, const char *failure)
{
    struct kube_call *call = data;
    timer_free(TAKE(call->timer));
    if (failure) {
        conclude_unsent(call, HTTP_NO_CONNECTION, failure);
    } else if (call->refusal.data && call->generation == call->client->config->generation) {
        auto_buffer body = call->refusal;
        call->refusal = (struct buffer){ 0 };
        conclude(call,
                 &(struct http_reply){ HTTP_ANSWERED, 401, buffer_span(&body), .sent = true });
    } else {
        send_call(call);
    }
}

struct kube_call *kube_request(struct kube_client *client, const struct kube_request *request,
                               http_reply_fn *on_reply, void *data)
{
    struct kube_call *call = xmalloc(sizeof(*call));
    *call = (struct kube_call){
        .client = client,
        .method = xstrdup(request->method ? request->method : "GET"),
        .path = xstrdup(request->path),
        .content_type = xstrdup(request->content_type ? request->content_type : "application/json"),
        .accept = xstrdup(request->accept ? request->accept : "application/json"),
        .deadline = http_deadline(request->timeout, request->deadline),
        .reply_limit = request->reply_limit ? request->reply_limit : DEFAULT_REPLY_LIMIT,
        .on_data = request->on_data,
        .on_reply = on_reply,
        .data = data,
        .waiter = { resume, call },
    };
    if (request->body.length)
        buffer_add(&call->body, request->body.data, request->body.length);
    DL_APPEND(client->calls, call);
    if (has_credentials(call))
        send_call(call);
    return call;
}

struct wait {
    struct buffer *body;
    struct error *error;
    int status;
    bool over;
};

static void on_awaited(void *data, const struct http_reply *reply)
{
    struct wait *wait = data;
    wait->over = true;
    wait->status = reply->status;
    if (wait->body)
        buffer_add(wait->body, reply->body.data, reply->body.length);
    if (!kube_succeeded(reply)) {
        struct kube_status status = kube_status_of(reply);
        error_set(wait->error, "%s", status.message);
    }
    loop_stop();
}

int kube_request_wait(struct kube_client *client, const struct kube_request *request,
                      struct buffer *body, struct error *error)
{
    struct wait wait = { body, error };
    kube_request(client, request, on_awaited, &wait);
    while (!wait.over)
        loop_run();
    if (!wait.status)
        error_wrap(error, "%s", kube_config_server(client->config));
    return wait.status;
}
