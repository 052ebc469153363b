#include "common/kube/reader.h"

#include <ctype.h>
#include <stdio.h>

#include "drover/encoding.h"
#include "drover/log.h"

#define SHORT_LIVED (2 * SECONDS) /* a watch that expires sooner delays the next list */
#define BUSY_CEILING (30 * SECONDS)
/* Where asking costs the server next to nothing, recovery should be quick: 5 s with jitter. */
#define ABSENT_CEILING 2500

uint32_t random_number(void)
{
    uint32_t number;
    random_bytes(&number, sizeof(number));
    return number;
}

static void add_selector(struct buffer *query, const char *name, const char *selector)
{
    if (is_empty(selector))
        return;
    auto_free char *escaped = url_escape(selector);
    buffer_printf(query, "&%s=%s", name, escaped);
}

static void on_timer(void *data)
{
    struct kube_reader *reader = data;
    (reader->watch.since ? watch_attempt : list_attempt)(reader);
}

struct kube_reader *kube_list(struct kube_client *client, const struct kube_query *query,
                              const struct kube_handler *handler, void *data)
{
    struct buffer selectors = { 0 };
    add_selector(&selectors, "labelSelector", query->label_selector);
    add_selector(&selectors, "fieldSelector", query->field_selector);
    struct kube_reader *reader = xmalloc(sizeof(*reader));
    *reader = (struct kube_reader){
        client,
        *handler,
        data,
        xstrdup(query->path),
        buffer_take(&selectors),
        .metadata_only = query->metadata_only,
        .may_be_missing = query->may_be_missing,
        .transcoder.fields = query->projection,
        .splitter.limit = KUBE_OBJECT_LIMIT,
        .timer = timer_new(on_timer, reader),
    };
    timer_start(reader->timer, 0);
    return reader;
}

struct kube_reader *kube_watch(struct kube_client *client, const struct kube_query *query,
                               const char *resource_version, const struct kube_handler *handler,
                               void *data)
{
    struct kube_reader *reader = kube_list(client, query, handler, data);
    reader_begin_watch(reader, resource_version ? resource_version : "");
    return reader;
}

struct kube_reader *kube_reflector_new(struct kube_client *client, const struct kube_query *query,
                                       const struct kube_handler *handler, void *data)
{
    struct kube_reader *reader = kube_list(client, query, handler, data);
    reader->reflects = true;
    reader_begin_relist(reader);
    return reader;
}

static void turn(struct kube_reader *reader, millis delay)
{
    kube_cancel(TAKE(reader->call));
    reader->backoff = (struct backoff){ 0 };
    reader->cause = 0;
    reader->outages = kube_outages(reader->client);
    timer_start(reader->timer, delay);
}

void reader_begin_watch(struct kube_reader *reader, const char *resource_version)
{
    turn(reader, 0);
    reader->watch =
        (struct watch_state){ clock_now(),
                              .doubtful = reader->outages && !kube_reachable(reader->client) };
    snprintf(reader->watch.version, sizeof(reader->watch.version), "%s", resource_version);
}

void reader_begin_relist(struct kube_reader *reader)
{
    millis now = clock_now();
    bool is_soon = reader->watch.since && now - reader->watch.since < SHORT_LIVED;
    turn(reader,
         is_soon ? backoff_next(&reader->relist_backoff, now, BUSY_CEILING, random_number()) : 0);
    reader->watch.since = 0;
    reader->list.start_over = reader->list.delivered = true;
}

static void end_attempt(struct kube_reader *reader)
{
    kube_cancel(TAKE(reader->call));
    transcoder_clear(&reader->transcoder);
    splitter_clear(&reader->splitter);
}

void reader_send(struct kube_reader *reader, struct kube_request request, http_reply_fn *on_reply)
{
    end_attempt(reader);
    if (!request.accept && reader->transcoder.fields)
        request.accept = KUBE_ACCEPT_PROTOBUF;
    reader->call = kube_request(reader->client, &request, on_reply, reader);
}

void kube_reader_free(struct kube_reader *reader)
{
    if (!reader)
        return;
    kube_cancel(TAKE(reader->call));
    timer_free(TAKE(reader->timer));
    reader->freed = true;
    if (reader->calling)
        return; /* the user may still be looking at its bytes */
    end_attempt(reader);
    free(reader->list.next_page);
    free(reader->path);
    free(reader->selectors);
    free(reader);
}

bool reader_survived(struct kube_reader *reader)
{
    reader->calling = false;
    if (!reader->freed)
        return true;
    kube_reader_free(reader);
    return false;
}

static const char *verb_of(const struct kube_reader *reader)
{
    return reader->watch.since ? "watch" : "list";
}

static char *cure_for(const struct kube_reader *reader, const struct kube_status *cause)
{
    if (cause->code == 404 && starts_with(reader->path, "/apis/drover.dev/"))
        return xstrdup("install the CRDs: drover crds | kubectl apply -f -");
    if (cause->code == 404)
        return xstrdup("the API server does not serve this resource: install its CRD");
    if (cause->code == 401)
        return xstrdup("renew the credentials");
    if (cause->code != 403)
        return NULL;
    const char *user = strstr(cause->message, "User \"");
    user = user ? user + strlen("User \"") : "Drover";
    const char *slash = strrchr(reader->path, '/');
    return format("grant %s on %s to %.*s in RBAC", verb_of(reader),
                  slash ? slash + 1 : reader->path, (int)strcspn(user, "\""), user);
}

/* Blind to digits, since messages quote times and ports. */
static uint64_t digest_of(const struct kube_status *cause)
{
    uint64_t digest = hash_number(HASH_START, cause->code);
    for (const char *at = cause->message; *at; at++)
        if (!isdigit((unsigned char)*at))
            digest = hash_bytes(digest, at, 1);
    return digest;
}

void reader_fail(struct kube_reader *reader, const struct kube_status *cause, millis at_least)
{
    kube_cancel(TAKE(reader->call));
    bool missing = cause->code == 403 || cause->code == 404;
    bool absent = missing || (!cause->code && !kube_reachable(reader->client));
    millis delay = backoff_next(&reader->backoff, clock_now(),
                                absent ? ABSENT_CEILING : BUSY_CEILING, random_number());
    timer_start(reader->timer, MAX(delay, MIN(at_least, 2 * BUSY_CEILING)));

    if (reader->cause != digest_of(cause) && !(missing && reader->may_be_missing)) {
        auto_free char *cure = cure_for(reader, cause);
        auto_free char *message = format("cannot %s; retrying", verb_of(reader));
        log_warn(message, "path", reader->path, "cause", cause->message, "cure", cure);
    }
    reader->cause = digest_of(cause);
    READER_CALL(reader, trouble, cause);
}

bool reader_recover(struct kube_reader *reader)
{
    if (!reader->cause)
        return true;
    reader->cause = 0;
    auto_free char *message = format("can %s again", verb_of(reader));
    log_info(message, "path", reader->path);
    return READER_CALL(reader, trouble, NULL);
}
