#include "common/kube/reply.h"

#include <stdio.h>

#include "common/kube/protobuf_to_json.h"
#include "drover/scan.h"

#define FIRST_STEP 800
#define CALM (2 * MINUTES)

static void copy_printable(char *room, size_t size, struct span value)
{
    auto_free char *text = scan_string(value);
    snprintf(room, size, "%s", text ? text : "");
    make_printable(room);
}

struct kube_status status_parse(struct span body, int code)
{
    struct kube_status status = { .code = code };
    auto_free char *transcoded = transcode_status(body);
    if (transcoded)
        body = span_of(transcoded);
    if (scan_is(scan_at(body, "kind"), "Status")) {
        int64_t own_code = scan_integer(scan_at(body, "code"));
        if (own_code >= 100 && own_code < 600)
            status.code = (int)own_code;
        struct span causes = scan_at(body, "details", "causes"), first;
        if (scan_next_element(&causes, &first))
            copy_printable(status.cause, sizeof(status.cause), scan_at(first, "reason"));
        copy_printable(status.reason, sizeof(status.reason), scan_at(body, "reason"));
        copy_printable(status.message, sizeof(status.message), scan_at(body, "message"));
    } else if (code >= 300 && body.length && *body.data != '{') { /* as from a proxy */
        const char *end = memchr(body.data, '\n', body.length);
        size_t length = MIN(end ? (size_t)(end - body.data) : body.length, 200);
        snprintf(status.message, sizeof(status.message), "HTTP %d: %.*s", code, (int)length,
                 body.data);
        make_printable(status.message);
    }
    if (!*status.message)
        snprintf(status.message, sizeof(status.message), "HTTP %d", status.code);
    return status;
}

bool status_is_expiry(const struct kube_status *status)
{
    return status->code == 410 || equal(status->cause, "ResourceVersionTooLarge");
}

bool kube_succeeded(const struct http_reply *reply)
{
    return reply->status >= 200 && reply->status < 300;
}

struct kube_status kube_status_of(const struct http_reply *reply)
{
    if (reply->outcome == HTTP_ANSWERED)
        return status_parse(reply->body, reply->status);
    struct kube_status status = { 0 };
    snprintf(status.message, sizeof(status.message), "%s", reply->error);
    make_printable(status.message);
    return status;
}

static struct span consume(struct span *input, size_t count)
{
    struct span front = { input->data, count };
    *input = (struct span){ input->data + count, input->length - count };
    return front;
}

static void drop_spent(struct splitter *splitter)
{
    if (splitter->partial_spent)
        buffer_free(&splitter->partial);
    splitter->partial_spent = false;
}

/* A piece that arrived whole is not copied. */
static enum split gather(struct splitter *splitter, struct span bytes, bool is_last,
                         struct span *piece)
{
    if (splitter->partial.length + bytes.length > splitter->limit)
        return SPLIT_TOO_LARGE;
    if (is_last && !splitter->partial.length) {
        *piece = bytes;
        return SPLIT_PIECE;
    }
    buffer_add(&splitter->partial, bytes.data, bytes.length);
    *piece = buffer_span(&splitter->partial);
    splitter->partial_spent = is_last;
    return is_last ? SPLIT_PIECE : SPLIT_NEED_MORE;
}

enum split split_line(struct splitter *splitter, struct span *input, struct span *line)
{
    drop_spent(splitter);
    if (!input->length)
        return SPLIT_NEED_MORE;
    const char *end = memchr(input->data, '\n', input->length);
    struct span bytes = consume(input, end ? (size_t)(end - input->data) : input->length);
    consume(input, end != NULL);
    return gather(splitter, bytes, end != NULL, line);
}

/* Follows strings and nesting through one byte. */
static inline void follow(struct splitter *s, char byte)
{
    if (s->in_string) {
        s->in_string = s->escaped || byte != '"';
        s->escaped = !s->escaped && byte == '\\';
    } else if (byte == '"') {
        s->in_string = true;
    } else if (byte == '{' || byte == '[') {
        if (++s->depth == 2)
            s->in_array = byte == '[';
    } else if ((byte == '}' || byte == ']') && s->depth) {
        s->depth--;
    }
}

/* `items` is the only array at the top of a list, and may come before or after `metadata`. */
enum split split_item(struct splitter *splitter, struct span *input, struct span *item)
{
    drop_spent(splitter);
    while (input->length && !splitter->in_item) {
        bool between_items = splitter->depth == 2 && splitter->in_array && !splitter->in_string;
        splitter->in_item = between_items && *input->data == '{';
        if (splitter->in_item)
            break;
        char byte = *consume(input, 1).data;
        follow(splitter, byte);
        if (!between_items || !strchr(", \t\r\n", byte))
            buffer_add(&splitter->envelope, &byte, 1);
        if (splitter->envelope.length > splitter->limit)
            return SPLIT_TOO_LARGE;
    }
    if (!input->length)
        return SPLIT_NEED_MORE;

    struct splitter state = *splitter; /* a local, which the compiler can keep in registers */
    size_t length = 0;
    do
        follow(&state, input->data[length++]);
    while (state.depth > 2 && length < input->length);
    state.in_item = state.depth > 2;
    *splitter = state;
    return gather(splitter, consume(input, length), !splitter->in_item, item);
}

bool split_list_is_whole(const struct splitter *splitter)
{
    return !splitter->depth && !splitter->in_string && scan_value(buffer_span(&splitter->envelope));
}

void splitter_clear(struct splitter *splitter)
{
    buffer_free(&splitter->partial);
    buffer_free(&splitter->envelope);
    *splitter = (struct splitter){ .limit = splitter->limit };
}

enum watch_line watch_line_parse(struct span line, struct kube_event *event,
                                 char version[RESOURCE_VERSION_ROOM])
{
    static const char *const types[] = { [KUBE_ADDED] = "ADDED",
                                         [KUBE_MODIFIED] = "MODIFIED",
                                         [KUBE_DELETED] = "DELETED",
                                         [KUBE_BOOKMARK] = "BOOKMARK" };
    struct span type = scan_at(line, "type");
    event->object = scan_at(line, "object");
    if (scan_is(type, "ERROR"))
        return WATCH_ERROR;

    struct span quoted = scan_at(event->object, "metadata", "resourceVersion");
    if (quoted.length <= 2 || quoted.length > RESOURCE_VERSION_ROOM || *quoted.data != '"')
        return WATCH_GARBLED;
    snprintf(version, RESOURCE_VERSION_ROOM, "%.*s", (int)quoted.length - 2, quoted.data + 1);
    event->resource_version = version;
    for (size_t i = 0; i < ARRAY_LEN(types); i++) {
        event->type = (enum kube_change)i;
        if (scan_is(type, types[i]))
            return WATCH_EVENT;
    }
    return WATCH_GARBLED;
}

millis backoff_next(struct backoff *backoff, millis now, millis ceiling, uint32_t random)
{
    bool anew = !backoff->step || now - backoff->failed_at >= CALM;
    backoff->step = MIN(anew ? FIRST_STEP : 2 * backoff->step, ceiling);
    backoff->failed_at = now;
    return backoff->step + random % (backoff->step + 1);
}
