#include "common/kube/list_watch.h"

#include <ctype.h>

#include "drover/encoding.h"
#include "drover/log.h"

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

void reader_open(struct reader *reader, struct kube_client *client, const char *verb,
                 const struct kube_query *query, loop_fn *attempt)
{
    struct buffer selectors = { 0 };
    add_selector(&selectors, "labelSelector", query->label_selector);
    add_selector(&selectors, "fieldSelector", query->field_selector);
    reader->client = client;
    reader->verb = verb;
    reader->may_be_missing = query->may_be_missing;
    reader->path = xstrdup(query->path);
    reader->selectors = buffer_take(&selectors);
    reader->transcoder.fields = query->projection;
    reader->splitter.limit = KUBE_OBJECT_LIMIT;
    reader->timer = timer_new(attempt, reader);
    timer_start(reader->timer, 0);
}

const char *reader_begin(struct reader *reader)
{
    transcoder_clear(&reader->transcoder);
    splitter_clear(&reader->splitter);
    return reader->transcoder.fields ? KUBE_ACCEPT_PROTOBUF : NULL;
}

static void reader_free(struct reader *reader)
{
    reader_begin(reader);
    free(reader->path);
    free(reader->selectors);
    free(reader);
}

void reader_cancel(struct reader *reader)
{
    kube_cancel(TAKE(reader->call));
    timer_free(TAKE(reader->timer));
    reader->cancelled = true;
    if (!reader->calling)
        reader_free(reader);
}

bool reader_survived(struct reader *reader)
{
    reader->calling = false;
    if (!reader->cancelled)
        return true;
    reader_free(reader);
    return false;
}

static char *cure_for(const struct reader *reader, const struct kube_status *cause)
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
    return format("grant %s on %s to %.*s in RBAC", reader->verb, slash ? slash + 1 : reader->path,
                  (int)strcspn(user, "\""), user);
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

void reader_fail(struct reader *reader, const struct kube_status *cause, millis at_least)
{
    kube_cancel(TAKE(reader->call));
    bool missing = cause->code == 403 || cause->code == 404;
    bool absent = missing || (!cause->code && !kube_reachable(reader->client));
    millis delay = backoff_next(&reader->backoff, clock_now(),
                                absent ? ABSENT_CEILING : BUSY_CEILING, random_number());
    timer_start(reader->timer, MAX(delay, MIN(at_least, 2 * BUSY_CEILING)));

    if (reader->cause != digest_of(cause) && !(missing && reader->may_be_missing)) {
        auto_free char *cure = cure_for(reader, cause);
        auto_free char *message = format("cannot %s; retrying", reader->verb);
        log_warn(message, "path", reader->path, "cause", cause->message, "cure", cure);
    }
    reader->cause = digest_of(cause);
    READER_CALL(reader, reader->trouble, cause);
}

bool reader_recover(struct reader *reader)
{
    if (!reader->cause)
        return true;
    reader->cause = 0;
    auto_free char *message = format("can %s again", reader->verb);
    log_info(message, "path", reader->path);
    return READER_CALL(reader, reader->trouble, NULL);
}
