/* Sends the events that the filter lets through, a few at a time, each at most once. */
#include <inttypes.h>
#include <utlist.h>

#include "common/kube/event_filter.h"
#include "drover/encoding.h"
#include "drover/json.h"
#include "drover/log.h"
#include "drover/metrics.h"

#define MAX_IN_FLIGHT 4
#define MAX_QUEUED 512
#define NOTE_LIMIT 1024
#define FIELD_LIMIT 128
#define NAME_STEM_LIMIT 200

struct event_write {
    struct kube_recorder *recorder;
    struct event_decision decision;
    char *path, *body;
    millis deadline;
    int tag;
    struct kube_call *call;
    struct event_write *prev, *next;
};

struct kube_recorder {
    struct kube_client *client;
    char *controller, *instance;
    uint64_t salt; /* keeps the names of different processes apart */
    struct event_filter filter;
    struct event_write *writes; /* oldest first */
    int count, in_flight;
    bool forbidden;
};

static void count_event(const char *result)
{
    static struct metric events = { "drover_events_total", "Kubernetes events, by their fate.",
                                    METRIC_COUNTER, .labels = { "result" } };
    metric_add(&events, 1, result);
}

static void remove_write(struct kube_recorder *recorder, struct event_write *write)
{
    DL_DELETE(recorder->writes, write);
    recorder->count--;
    kube_cancel(write->call);
    free(write->path);
    free(write->body);
    free(write);
}

static void send_more(struct kube_recorder *recorder);

static void on_written(void *data, const struct http_reply *reply)
{
    struct event_write *write = data;
    struct kube_recorder *recorder = write->recorder;
    write->call = NULL;
    recorder->in_flight--;
    count_event(kube_succeeded(reply) ? "written" : "failed");
    if (kube_succeeded(reply)) {
        recorder->forbidden = false;
    } else {
        struct kube_status status = kube_status_of(reply);
        bool forbidden = status.code == 403 && !equal(status.cause, "NamespaceTerminating");
        log_at(forbidden && !recorder->forbidden ? LOG_LEVEL_WARN : LOG_LEVEL_DEBUG,
               "cannot write an event", "cause", status.message);
        recorder->forbidden |= forbidden;
        if (write->decision.verdict == EVENT_CREATE || status.code == 404)
            event_filter_forget(&recorder->filter, write->decision.series);
    }
    remove_write(recorder, write);
    send_more(recorder);
}

/* A repeat must not overtake the Event that it patches. */
static bool follows_another(const struct kube_recorder *recorder, const struct event_write *write)
{
    for (const struct event_write *other = recorder->writes; other != write; other = other->next)
        if (other->decision.series == write->decision.series)
            return true;
    return false;
}

static void send_more(struct kube_recorder *recorder)
{
    for (struct event_write *write = recorder->writes; write && recorder->in_flight < MAX_IN_FLIGHT;
         write = write->next) {
        if (write->call || follows_another(recorder, write))
            continue;
        bool repeat = write->decision.verdict == EVENT_REPEAT;
        struct kube_request request = { .method = repeat ? "PATCH" : "POST",
                                        .path = write->path,
                                        .content_type = repeat ? KUBE_MERGE_PATCH : NULL,
                                        .body = span_of(write->body),
                                        .deadline = write->deadline };
        write->call = kube_request(recorder->client, &request, on_written, write);
        recorder->in_flight++;
    }
}

static char *event_name(const struct kube_recorder *recorder, const struct kube_note *note,
                        const struct event_decision *decision)
{
    int length = (int)MIN(strlen(note->name), NAME_STEM_LIMIT);
    while (length && strchr("-.", note->name[length - 1]))
        length--;
    uint64_t id = hash_number(hash_number(recorder->salt, decision->series), decision->first_at);
    return format("%.*s.%016" PRIx64, length, note->name, id);
}

static void compose(const struct kube_recorder *recorder, const struct kube_note *note,
                    struct event_write *write)
{
    auto_free char *name = event_name(recorder, note, &write->decision);
    auto_free char *now = format_microtime(clock_unix());
    auto_free char *text = cut_text(note->text, NOTE_LIMIT);
    bool repeat = write->decision.verdict == EVENT_REPEAT;
    json_auto_t *body = NULL;
    if (repeat)
        body = json_make("{series: {count: %d, lastObservedTime: %s}}", write->decision.count, now);
    else
        body =
            json_make("{apiVersion: events.k8s.io/v1, kind: Event, metadata: {name: %s},"
                      " eventTime: %s, type: %s, reason: %s, action: %s, note: %s,"
                      " reportingController: %s, reportingInstance: %s,"
                      " regarding: {apiVersion: %s, kind: %s, namespace: %s, name: %s, uid: %s}}",
                      name, now, note->warning ? "Warning" : "Normal", note->reason,
                      note->action ? note->action : note->reason, text, recorder->controller,
                      recorder->instance, note->api_version, note->kind, note->namespace,
                      note->name, note->uid);
    write->body = json_text(body);
    write->path = format("/apis/events.k8s.io/v1/namespaces/%s/events%s%s",
                         is_empty(note->namespace) ? "default" : note->namespace, repeat ? "/" : "",
                         repeat ? name : "");
}

void kube_record(struct kube_recorder *recorder, const struct kube_note *note)
{
    struct event_decision decision = { EVENT_DROP };
    if (recorder->count < MAX_QUEUED)
        decision = event_filter_decide(&recorder->filter, note, clock_now());
    if (decision.verdict == EVENT_DROP) {
        count_event("dropped");
        return;
    }
    struct event_write *write = xmalloc(sizeof(*write));
    millis deadline = http_deadline(note->timeout ? note->timeout : 10 * SECONDS, 0);
    *write = (struct event_write){ recorder, decision, .deadline = deadline, .tag = note->tag };
    compose(recorder, note, write);
    DL_APPEND(recorder->writes, write);
    recorder->count++;
    send_more(recorder);
}

void kube_recorder_withdraw(struct kube_recorder *recorder, int tag)
{
    struct event_write *write, *next;
    DL_FOREACH_SAFE(recorder->writes, write, next) {
        if (write->tag != tag)
            continue;
        recorder->in_flight -= write->call != NULL;
        event_filter_forget(&recorder->filter, write->decision.series);
        count_event("dropped");
        remove_write(recorder, write);
    }
    send_more(recorder);
}

struct kube_recorder *kube_recorder_new(struct kube_client *client, const char *controller,
                                        const char *instance)
{
    struct kube_recorder *recorder = xmalloc(sizeof(*recorder));
    *recorder =
        (struct kube_recorder){ client, xstrdup(controller), cut_text(instance, FIELD_LIMIT) };
    random_bytes(&recorder->salt, sizeof(recorder->salt));
    return recorder;
}

void kube_recorder_free(struct kube_recorder *recorder)
{
    if (!recorder)
        return;
    struct event_write *write, *next;
    DL_FOREACH_SAFE(recorder->writes, write, next)
        remove_write(recorder, write);
    event_filter_free(&recorder->filter);
    free(recorder->controller);
    free(recorder->instance);
    free(recorder);
}
