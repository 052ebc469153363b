#include "common/kube/list_watch.h"

#include <stdio.h>

#include "drover/encoding.h"
#include "drover/log.h"

#define SHORTEST_SECONDS 300 /* the server ends a watch after this, or up to twice this */
#define GRACE (30 * SECONDS)
#define BRIEF SECONDS /* a watch that ends sooner, having said nothing, has failed */

struct kube_watch {
    struct reader reader;
    struct kube_watch_handler handler;
    bool metadata_only;
    char version[RESOURCE_VERSION_ROOM]; /* from which to resume */
    millis began, heard_at;
    bool established, advanced;

    /* A stream that lives through an outage has missed nothing; one that resumes may have. */
    uint64_t outages;
    bool doubtful;
};

void kube_watch_cancel(struct kube_watch *watch)
{
    if (watch)
        reader_cancel(&watch->reader);
}

static void expire(struct kube_watch *watch, const char *why)
{
    log_info("watch expired", "path", watch->reader.path, "cause", why);
    void (*expired)(void *) = watch->handler.expired;
    void *data = watch->reader.data;
    kube_watch_cancel(watch);
    expired(data);
}

static void refuse(struct kube_watch *watch, const struct kube_status *status, millis at_least)
{
    if (status_is_expiry(status))
        expire(watch, status->message);
    else
        reader_fail(&watch->reader, status, at_least);
}

/* Returns false once the stream must not be read further. */
static bool take_line(struct kube_watch *watch, struct span line)
{
    struct kube_event event;
    char version[RESOURCE_VERSION_ROOM];
    enum watch_line kind = watch_line_parse(line, &event, version);
    if (kind == WATCH_EVENT) {
        watch->advanced = true;
        memcpy(watch->version, version, sizeof(version));
        return READER_CALL(&watch->reader, watch->handler.event, &event);
    }
    if (kind == WATCH_ERROR) {
        struct kube_status status = status_parse(event.object, 500);
        refuse(watch, &status, 0);
    } else {
        expire(watch, "an event is garbled"); /* resuming would only meet it again */
    }
    return false;
}

static bool establish(struct kube_watch *watch)
{
    struct reader *reader = &watch->reader;
    watch->established = true;
    if (!reader_recover(reader))
        return false;
    if (!watch->doubtful && watch->outages == kube_outages(reader->client))
        return true;
    expire(watch, "the API server was away, and may have been restored from a backup");
    return false;
}

static void on_piece(void *data, struct span input)
{
    struct kube_watch *watch = data;
    if (!watch->established && !establish(watch))
        return;
    watch->heard_at = clock_now();
    watch->outages = kube_outages(watch->reader.client);
    input = transcode_watch(&watch->reader.transcoder, input);
    struct span line;
    enum split split;
    while ((split = split_line(&watch->reader.splitter, &input, &line)) == SPLIT_PIECE)
        if (line.length && !take_line(watch, line))
            return;
    if (split == SPLIT_TOO_LARGE)
        expire(watch, "an event is larger than 16 MiB");
}

static void on_end(void *data, const struct http_reply *reply)
{
    struct kube_watch *watch = data;
    struct reader *reader = &watch->reader;
    reader->call = NULL;
    /* 502 and 503 are how a load balancer says "connection refused". */
    watch->doubtful |= reply->outcome == HTTP_NO_CONNECTION || reply->outcome == HTTP_TLS_FAILED ||
                       reply->status == 502 || reply->status == 503 ||
                       client_slept_since(reader->client, watch->began);
    if (watch->established && (watch->advanced || clock_now() - watch->began >= BRIEF)) {
        timer_start(reader->timer, 0); /* at once, so that even a short outage is seen */
        return;
    }
    struct kube_status status = { .message = "the server ended the watch at once" };
    if (reply->status != 200)
        status = kube_status_of(reply);
    refuse(watch, &status, reply->retry_after);
}

static void connect_watch(struct kube_watch *watch)
{
    struct reader *reader = &watch->reader;
    int seconds = SHORTEST_SECONDS + (int)(random_number() % SHORTEST_SECONDS);
    auto_free char *version = url_escape(watch->version);
    auto_free char *path =
        format("%s?watch=true&allowWatchBookmarks=true&timeoutSeconds=%d&resourceVersion=%s%s",
               reader->path, seconds, version, reader->selectors);
    kube_cancel(reader->call);
    const char *accept = reader_begin(reader);
    struct kube_request request = { .path = path,
                                    .accept = watch->metadata_only ? KUBE_ACCEPT_METADATA : accept,
                                    .timeout = seconds * SECONDS + GRACE };
    watch->began = watch->heard_at = clock_now();
    watch->established = watch->advanced = false;
    reader->call = kube_stream(reader->client, &request, on_piece, on_end, watch);
}

/* Starts an attempt, and replaces one that has not even had a bookmark for too long. */
static void on_timer(void *data)
{
    struct kube_watch *watch = data;
    struct reader *reader = &watch->reader;
    millis silence = reader->client->config->patience.watch_silence;
    if (!reader->call || clock_now() - watch->heard_at >= silence) {
        watch->doubtful |= reader->call && client_slept_since(reader->client, watch->began);
        connect_watch(watch);
    }
    timer_start_at(reader->timer, watch->heard_at + silence);
}

struct kube_watch *kube_watch(struct kube_client *client, const struct kube_query *query,
                              const char *resource_version,
                              const struct kube_watch_handler *handler, void *data)
{
    struct kube_watch *watch = xmalloc(sizeof(*watch));
    *watch = (struct kube_watch){
        .reader = { .trouble = handler->trouble, .data = data },
        .handler = *handler,
        .metadata_only = query->metadata_only,
        .outages = kube_outages(client),
        .doubtful = kube_outages(client) && !kube_reachable(client),
    };
    reader_open(&watch->reader, client, "watch", query, on_timer);
    snprintf(watch->version, sizeof(watch->version), "%s",
             resource_version ? resource_version : "");
    return watch;
}
