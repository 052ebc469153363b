#include "bench/writer.h"

#include <utlist.h>

#define WRITE_TIMEOUT (2 * MINUTES) /* above the server's own */
#define THROTTLE_PAUSE (1 * SECONDS)

struct entry {
    struct entry *prev, *next;
    struct writer *writer;
    struct write write;
};

struct writer {
    struct bench *bench;
    struct kube_client *client;
    struct timer *throttle; /* nothing is sent while it runs */
    struct entry *waiting, *in_flight;
    int room;
    struct progress progress;
};

char *body_of(json_t *stolen)
{
    json_auto_t *body = stolen;
    return json_text(body);
}

static void on_reply(void *data, const struct http_reply *reply);

static void send_waiting(void *data)
{
    struct writer *writer = data;
    while (writer->waiting && writer->room > 0 && timer_deadline(writer->throttle) == NEVER) {
        struct entry *entry = writer->waiting;
        DL_DELETE(writer->waiting, entry);
        DL_APPEND(writer->in_flight, entry);
        writer->room--;
        const struct kube_request request = {
            .method = entry->write.method,
            .path = entry->write.path,
            .content_type = equal(entry->write.method, "PATCH") ? KUBE_MERGE_PATCH : NULL,
            .accept = entry->write.ignores_reply ? KUBE_ACCEPT_PROTOBUF : NULL,
            .body = span_of(entry->write.body),
            .timeout = WRITE_TIMEOUT,
        };
        kube_request(writer->client, &request, on_reply, entry);
    }
}

static void entry_free(struct entry *entry)
{
    free(entry->write.path);
    free(entry->write.body);
    free(entry);
}

static void on_reply(void *data, const struct http_reply *reply)
{
    struct entry *entry = data;
    struct writer *writer = entry->writer;
    const struct write *write = &entry->write;
    DL_DELETE(writer->in_flight, entry);
    writer->room++;
    if (reply->status == 429) {
        DL_PREPEND(writer->waiting, entry);
        timer_start(writer->throttle, MAX(reply->retry_after, THROTTLE_PAUSE));
        return;
    }
    bool excused = write->answered && write->answered(write->data, reply);
    if (!excused && !kube_succeeded(reply)) {
        struct kube_status status = kube_status_of(reply);
        bench_fail(writer->bench, "%s %s: %s", write->method, write->path, status.message);
    }
    entry_free(entry);
    writer->progress.done++;
    send_waiting(writer);
}

struct writer *writer_new(struct bench *b, int most_in_flight)
{
    struct writer *writer = xcalloc(1, sizeof *writer);
    writer->bench = b;
    writer->client = kube_client_new(b->config);
    writer->throttle = timer_new(send_waiting, writer);
    writer->room = most_in_flight;
    return writer;
}

void writer_free(struct writer *writer)
{
    if (!writer)
        return;
    kube_client_free(writer->client);
    timer_free(writer->throttle);
    DL_CONCAT(writer->waiting, writer->in_flight);
    for (struct entry *entry = writer->waiting, *next; entry; entry = next) {
        next = entry->next;
        entry_free(entry);
    }
    free(writer);
}

void writer_send(struct writer *writer, struct write write)
{
    struct entry *entry = xmalloc(sizeof *entry);
    *entry = (struct entry){ .writer = writer, .write = write };
    DL_APPEND(writer->waiting, entry);
    writer->progress.total++;
    send_waiting(writer);
}

static struct progress answered(struct bench *b, void *writer)
{
    return ((struct writer *)writer)->progress;
}

bool writer_drain(struct writer *writer, const char *what)
{
    return bench_await(writer->bench, what, answered, writer);
}
