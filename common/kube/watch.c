#include "common/kube/reader.h"

#include "drover/encoding.h"
#include "drover/log.h"

#define SHORTEST_SECONDS 300 /* the server ends a watch after this, or up to twice this */
#define GRACE (30 * SECONDS)
#define BRIEF SECONDS /* a watch that ends sooner, having said nothing, has failed */

static void expire(struct kube_reader *reader, const char *why)
{
    log_info("watch expired", "path", reader->path, "cause", why);
    kube_cancel(TAKE(reader->call));
    if (reader->reflects)
        reader_begin_relist(reader);
    else if (READER_CALL(reader, expired))
        kube_reader_free(reader);
}

static void refuse(struct kube_reader *reader, const struct kube_status *status, millis at_least)
{
    if (status_is_expiry(status))
        expire(reader, status->message);
    else
        reader_fail(reader, status, at_least);
}

/* Returns false once the stream must not be read further. */
static bool take_line(struct kube_reader *reader, struct span line)
{
    struct kube_event event;
    char version[RESOURCE_VERSION_ROOM];
    enum watch_line kind = watch_line_parse(line, &event, version);
    if (kind == WATCH_EVENT) {
        reader->watch.advanced = true;
        memcpy(reader->watch.version, version, sizeof(version));
        return (reader->reflects && event.type == KUBE_BOOKMARK) ||
               READER_CALL(reader, event, &event);
    }
    if (kind == WATCH_ERROR) {
        struct kube_status status = status_parse(event.object, 500);
        refuse(reader, &status, 0);
    } else {
        expire(reader, "an event is garbled"); /* resuming would only meet it again */
    }
    return false;
}

static bool establish(struct kube_reader *reader)
{
    reader->watch.established = true;
    if (!reader_recover(reader))
        return false;
    if (!reader->watch.doubtful && reader->outages == kube_outages(reader->client))
        return true;
    expire(reader, "the API server was away, and may have been restored from a backup");
    return false;
}

static void on_piece(void *data, struct span input)
{
    struct kube_reader *reader = data;
    if (!reader->watch.established && !establish(reader))
        return;
    reader->watch.heard_at = clock_now();
    reader->outages = kube_outages(reader->client);
    input = transcode_watch(&reader->transcoder, input);
    struct span line;
    enum split split;
    while ((split = split_line(&reader->splitter, &input, &line)) == SPLIT_PIECE)
        if (line.length && !take_line(reader, line))
            return;
    if (split == SPLIT_TOO_LARGE)
        expire(reader, "an event is larger than 16 MiB");
}

static void on_end(void *data, const struct http_reply *reply)
{
    struct kube_reader *reader = data;
    reader->call = NULL;
    /* 502 and 503 are how a load balancer says "connection refused". */
    reader->watch.doubtful |= reply->outcome == HTTP_NO_CONNECTION ||
                              reply->outcome == HTTP_TLS_FAILED || reply->status == 502 ||
                              reply->status == 503 ||
                              client_slept_since(reader->client, reader->watch.began);
    if (reader->watch.established &&
        (reader->watch.advanced || clock_now() - reader->watch.began >= BRIEF)) {
        timer_start(reader->timer, 0); /* at once, so that even a short outage is seen */
        return;
    }
    struct kube_status status = { .message = "the server ended the watch at once" };
    if (reply->status != 200)
        status = kube_status_of(reply);
    refuse(reader, &status, reply->retry_after);
}

static void connect_watch(struct kube_reader *reader)
{
    int seconds = SHORTEST_SECONDS + (int)(random_number() % SHORTEST_SECONDS);
    auto_free char *version = url_escape(reader->watch.version);
    auto_free char *path =
        format("%s?watch=true&allowWatchBookmarks=true&timeoutSeconds=%d&resourceVersion=%s%s",
               reader->path, seconds, version, reader->selectors);
    struct kube_request request = { .path = path,
                                    .accept = reader->metadata_only ? KUBE_ACCEPT_METADATA : NULL,
                                    .timeout = seconds * SECONDS + GRACE,
                                    .on_data = on_piece };
    reader->watch.began = reader->watch.heard_at = clock_now();
    reader->watch.established = reader->watch.advanced = false;
    reader_send(reader, request, on_end);
}

/* Starts an attempt, and replaces one that has not even had a bookmark for too long. */
void watch_attempt(struct kube_reader *reader)
{
    millis silence = reader->client->config->patience.watch_silence;
    if (!reader->call || clock_now() - reader->watch.heard_at >= silence) {
        reader->watch.doubtful |=
            reader->call && client_slept_since(reader->client, reader->watch.began);
        connect_watch(reader);
    }
    timer_start_at(reader->timer, reader->watch.heard_at + silence);
}
