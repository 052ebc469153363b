#include "common/kube/protobuf_to_json.h"

#include "common/kube/reply.h"

#define MAGIC_SIZE 4
#define FRAME_HEAD_SIZE 4

/* Field numbers. */
enum { ENVELOPE_RAW = 2, LIST_METADATA = 1, LIST_ITEM = 2, EVENT_TYPE = 1, EVENT_OBJECT = 2 };

static const struct proto_field list_metadata[] = { { 2, "resourceVersion" },
                                                    { 3, "continue" },
                                                    { 0 } };
static const struct proto_field status_cause[] = { { 1, "reason" }, { 0 } };
static const struct proto_field status_details[] = { { 4, "causes", PROTO_MESSAGES, status_cause },
                                                     { 0 } };
static const struct proto_field status[] = {
    { 3, "message" },
    { 4, "reason" },
    { 5, "details", PROTO_MESSAGE, status_details },
    { 6, "code", PROTO_INTEGER },
    { 0 },
};

/* The kind is in the envelope. */
char *transcode_status(struct span body)
{
    struct span message = proto_unwrap(body);
    auto_buffer json = { 0 };
    if (!message.data || !proto_project(message, status, &json) || json.length <= strlen("{}"))
        return NULL;
    return format("{\"kind\":\"Status\",%s", json.data + 1);
}

static struct span after(struct span text, size_t count)
{
    return (struct span){ text.data + count, text.length - count };
}

static bool take_event(struct transcoder *t, struct span *rest)
{
    size_t length = 0;
    for (size_t i = 0; i < MIN(rest->length, FRAME_HEAD_SIZE); i++)
        length = length << 8 | (unsigned char)rest->data[i];
    if (rest->length < FRAME_HEAD_SIZE || rest->length - FRAME_HEAD_SIZE < length)
        return false;
    struct span frame = { rest->data + FRAME_HEAD_SIZE, length };
    *rest = after(*rest, FRAME_HEAD_SIZE + length);

    struct span type = proto_find(frame, EVENT_TYPE).bytes;
    struct span envelope = proto_find(proto_find(frame, EVENT_OBJECT).bytes, 1).bytes;
    bool is_error = span_is(type, "ERROR");
    auto_free char *refusal = is_error ? transcode_status(envelope) : NULL;
    size_t start = t->json.length;
    buffer_printf(&t->json, "{\"type\":\"%.*s\",\"object\":%s", (int)MIN(type.length, 16),
                  type.data ? type.data : "", refusal ? refusal : "");
    if (!refusal && (is_error || !proto_project(proto_unwrap(envelope), t->fields, &t->json)))
        t->json.length = start;
    buffer_add_text(&t->json, "}\n");
    return true;
}

/* The list's message is too large to wait for, so only its head is taken. */
static bool enter_list(struct transcoder *t, struct span *rest)
{
    struct proto_value field;
    struct span at = after(*rest, MIN(rest->length, MAGIC_SIZE)), head = at;
    while (proto_next_head(&head, &field) && field.number != ENVELOPE_RAW &&
           proto_next(&at, &field))
        head = at;
    head = at;
    if (!proto_next_head(&head, &field) || field.number != ENVELOPE_RAW)
        return false;
    *rest = head;
    t->left = field.integer;
    t->place = IN_OBJECTS;
    buffer_add_text(&t->json, "{");
    return true;
}

/* The metadata comes first. */
static bool take_list_field(struct transcoder *t, struct span *rest)
{
    if (t->place == IN_ENVELOPE)
        return enter_list(t, rest);
    struct span within = { rest->data, MIN(rest->length, t->left) };
    struct proto_value field;
    if (!proto_next(&within, &field))
        return false;
    t->left -= within.data - rest->data;
    *rest = after(*rest, within.data - rest->data);

    bool is_sound = true;
    if (field.number == LIST_METADATA) {
        buffer_add_text(&t->json, "\"metadata\":");
        is_sound = proto_project(field.bytes, list_metadata, &t->json);
        buffer_add_text(&t->json, ",\"items\":[");
    } else if (field.number == LIST_ITEM) {
        buffer_add(&t->json, ",", t->has_items);
        t->has_items = true;
        is_sound = proto_project(field.bytes, t->fields, &t->json);
    }
    if (is_sound && !t->left)
        buffer_add_text(&t->json, "]}");
    if (!is_sound || !t->left)
        t->place = AT_END;
    return true;
}

static struct span transcode(struct transcoder *t, struct span input,
                             bool (*take)(struct transcoder *, struct span *))
{
    if (t->place == AT_START && input.length)
        t->place = !t->fields || *input.data == '{' ? IN_JSON : IN_ENVELOPE;
    if (t->place == AT_START || t->place == IN_JSON)
        return input;

    buffer_free(&t->json);
    auto_buffer joined = t->pending;
    t->pending = (struct buffer){ 0 };
    if (joined.length) {
        buffer_add(&joined, input.data, input.length);
        input = buffer_span(&joined);
    }
    while (t->place != AT_END && take(t, &input))
        continue;
    if (t->place != AT_END && input.length > KUBE_OBJECT_LIMIT) {
        buffer_add_text(&t->json, "too large\n");
        t->place = AT_END;
    }
    if (t->place != AT_END && input.length)
        buffer_add(&t->pending, input.data, input.length);
    return buffer_span(&t->json);
}

struct span transcode_list(struct transcoder *transcoder, struct span input)
{
    return transcode(transcoder, input, take_list_field);
}

struct span transcode_watch(struct transcoder *transcoder, struct span input)
{
    return transcode(transcoder, input, take_event);
}

void transcoder_clear(struct transcoder *transcoder)
{
    buffer_free(&transcoder->pending);
    buffer_free(&transcoder->json);
    *transcoder = (struct transcoder){ .fields = transcoder->fields };
}
