/* Protobuf that is written here by hand. The end-to-end tests read a real API server's. */
#include "tests/unit/unit.h"

#include "common/kube/protobuf_to_json.h"
#include "common/kube/reply.h"

static const struct proto_field part[] = { { 1, "n", PROTO_INTEGER },
                                           { 2, "on", PROTO_BOOLEAN },
                                           { 0 } };
static const struct proto_field fields[] = {
    { 1, "name" },
    { 2, "unset" },
    { 3, "at", PROTO_TIME },
    { 4, "labels", PROTO_TEXT_MAP },
    { 5, "sizes", PROTO_QUANTITY_MAP },
    { 6, "parts", PROTO_MESSAGES, part },
    { 0 },
};

/* clang-format off */
#define OBJECT                                                                                     \
    "\x0a\x04" "a\"\n\\"  "\x12\x00"  "\x1a\x02\x08\x3c"                                           \
    "\x22\x06\x0a\x01k\x12\x01v"  "\x22\x05\x0a\x01l\x12\x00"                                      \
    "\x2a\x0a\x0a\x01s\x12\x05\x0a\x03" "1Gi"  "\x32\x05\x08\xac\x02\x10\x01"  "\x32\x02\x08\x00"  \
    "\x3a\x03" "big"  "\x40\x07"  "\x4d\x01\x02\x03\x04"
#define AS_JSON                                                                                    \
    "{\"name\":\"a\\u0022\\u000a\\u005c\",\"at\":\"1970-01-01T00:01:00Z\","                        \
    "\"labels\":{\"k\":\"v\",\"l\":\"\"},\"sizes\":{\"s\":\"1Gi\"},"                               \
    "\"parts\":[{\"n\":300,\"on\":true},{\"n\":0}]}"
#define EXPIRY "\x1a\x03old" "\x22\x07" "Expired" "\x30\x9a\x03"
/* clang-format on */

#define BYTES(literal) ((struct span){ literal, sizeof(literal) - 1 })

typedef struct span transcode_fn(struct transcoder *, struct span);

static void add_field(struct buffer *message, int number, struct span bytes)
{
    const unsigned char head[] = { number << 3 | 2, 0x80 | (bytes.length & 0x7f),
                                   bytes.length >> 7 };
    buffer_add(message, head, sizeof head);
    buffer_add(message, bytes.data, bytes.length);
}

static void add_envelope(struct buffer *stream, struct span message)
{
    buffer_add(stream, "k8s", 4);
    add_field(stream, 1, BYTES("\x0a\x02v1"));
    add_field(stream, 2, message);
    add_field(stream, 3, BYTES(""));
}

static void add_event(struct buffer *stream, const char *type, struct span object)
{
    auto_buffer envelope = { 0 }, raw = { 0 }, event = { 0 };
    add_envelope(&envelope, object);
    add_field(&raw, 1, buffer_span(&envelope));
    add_field(&event, 1, span_of(type));
    add_field(&event, 2, buffer_span(&raw));
    buffer_add(stream, (const unsigned char[]){ 0, 0, event.length >> 8, event.length }, 4);
    buffer_add(stream, event.data, event.length);
}

static void add_list(struct buffer *stream)
{
    auto_buffer list = { 0 };
    add_field(&list, 1,
              BYTES("\x12\x02"
                    "17"
                    "\x1a\x00"));
    add_field(&list, 2, BYTES(OBJECT));
    add_field(&list, 2, BYTES(OBJECT));
    add_envelope(stream, buffer_span(&list));
}

/* Each piece is a copy, so that the sanitizer sees a read past it. */
static char *in_pieces(transcode_fn *transcode, struct span stream, size_t size)
{
    struct transcoder transcoder = { fields };
    struct buffer json = { 0 };
    for (size_t at = 0; at < stream.length; at += size) {
        size_t length = MIN(size, stream.length - at);
        auto_free char *piece = memcpy(xmalloc(length), stream.data + at, length);
        struct span text = transcode(&transcoder, (struct span){ piece, length });
        buffer_add(&json, text.data, text.length);
    }
    transcoder_clear(&transcoder);
    return buffer_take(&json);
}

static void assert_becomes(transcode_fn *transcode, struct span stream, const char *expected)
{
    for (size_t size = 1; size <= stream.length; size++) {
        auto_free char *json = in_pieces(transcode, stream, size);
        assert_string_equal(json, expected);
    }
}

static void a_list_reads_alike_however_it_arrives(void **state)
{
    auto_buffer list = { 0 };
    add_list(&list);
    assert_becomes(transcode_list, buffer_span(&list),
                   "{\"metadata\":{\"resourceVersion\":\"17\"},\"items\":[" AS_JSON "," AS_JSON
                   "]}");
}

static void a_list_that_is_cut_short_is_not_whole(void **state)
{
    auto_buffer list = { 0 };
    add_list(&list);
    for (size_t length = 0; length < list.length - 3; length++) { /* the rest is of the envelope */
        auto_free char *json = in_pieces(transcode_list, (struct span){ list.data, length }, 7);
        assert_null(json_parse(span_of(json), NULL));
    }
}

static void a_watch_gives_lines_and_its_errors(void **state)
{
    auto_buffer watch = { 0 };
    add_event(&watch, "ADDED", BYTES(OBJECT));
    add_event(&watch, "ERROR", BYTES(EXPIRY));
    add_event(&watch, "ADDED", BYTES("\x0a\x09short"));
    assert_becomes(transcode_watch, buffer_span(&watch),
                   "{\"type\":\"ADDED\",\"object\":" AS_JSON "}\n"
                   "{\"type\":\"ERROR\",\"object\":{\"kind\":\"Status\",\"message\":\"old\","
                   "\"reason\":\"Expired\",\"code\":410}}\n"
                   "}\n");
}

static void json_passes_through(void **state)
{
    assert_becomes(transcode_list, BYTES("{\"items\":[]}"), "{\"items\":[]}");
}

static void a_refusal_keeps_its_cause(void **state)
{
    auto_buffer body = { 0 };
    add_envelope(&body, BYTES(EXPIRY));
    struct kube_status status = status_parse(buffer_span(&body), 500);
    assert_int_equal(status.code, 410);
    assert_string_equal(status.message, "old");
}

static void damage_reads_alike_however_it_arrives(void **state)
{
    for (uint64_t seed = 0; seed < 4000; seed++) {
        auto_buffer stream = { 0 };
        seed % 2 ? add_list(&stream) : add_event(&stream, "ADDED", BYTES(OBJECT));
        uint64_t dice = hash_number(HASH_START, seed) >> 8;
        stream.data[1 + dice % (stream.length - 1)] = (char)(dice >> 32);
        transcode_fn *transcode = seed % 2 ? transcode_list : transcode_watch;
        auto_free char *whole = in_pieces(transcode, buffer_span(&stream), stream.length);
        auto_free char *pieces = in_pieces(transcode, buffer_span(&stream), 1 + seed % 11);
        assert_string_equal(whole, pieces);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_list_reads_alike_however_it_arrives),
        cmocka_unit_test(a_list_that_is_cut_short_is_not_whole),
        cmocka_unit_test(a_watch_gives_lines_and_its_errors),
        cmocka_unit_test(json_passes_through),
        cmocka_unit_test(a_refusal_keeps_its_cause),
        cmocka_unit_test(damage_reads_alike_however_it_arrives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
