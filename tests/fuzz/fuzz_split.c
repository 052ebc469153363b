/* Lists and watches are cut alike however their bytes arrive, and as jansson would cut them. */
#include "common/kube/reply.h"
#include "tests/fuzz/fuzz.h"

#define LIMIT 600 /* low enough for inputs to pass it */

typedef enum split split_fn(struct splitter *, struct span *input, struct span *piece);

struct cutting {
    json_t *pieces;
    bool too_large, whole;
};

static struct cutting cut(split_fn *split, struct span stream, size_t chunk_size)
{
    struct cutting cutting = { json_array() };
    struct splitter splitter = { .limit = LIMIT };
    while (stream.length && !cutting.too_large) {
        /* A copy, so that a piece that borrows from an earlier chunk is caught. */
        struct span chunk = take_bytes(&stream, chunk_size), piece;
        auto_free char *copy = memcpy(xmalloc(chunk.length), chunk.data, chunk.length);
        chunk.data = copy;
        enum split result;
        while ((result = split(&splitter, &chunk, &piece)) == SPLIT_PIECE) {
            assert(piece.length <= LIMIT);
            json_array_append_new(cutting.pieces,
                                  json_stringn_nocheck(piece.data ? piece.data : "", piece.length));
        }
        cutting.too_large = result == SPLIT_TOO_LARGE;
        assert(cutting.too_large || !chunk.length);
    }
    cutting.whole = !cutting.too_large && split_list_is_whole(&splitter);
    splitter_clear(&splitter);
    return cutting;
}

static struct cutting cut_both_ways(split_fn *split, struct span stream, size_t chunk_size)
{
    struct cutting at_once = cut(split, stream, SIZE_MAX), chunked = cut(split, stream, chunk_size);
    assert(json_equal(at_once.pieces, chunked.pieces));
    assert(at_once.too_large == chunked.too_large && at_once.whole == chunked.whole);
    json_decref(chunked.pieces);
    return at_once;
}

static struct span text_of(const json_t *piece)
{
    return (struct span){ json_string_value(piece), json_string_length(piece) };
}

static bool is_list(const json_t *list)
{
    each_field(key, value, list)
        if (json_is_array(value) && !equal(key, "items"))
            return false;
    each_element(item, json_at(list, "items"))
        if (!json_is_object(item))
            return false;
    return json_is_array(json_at(list, "items"));
}

static void check_list(struct span stream, size_t chunk_size)
{
    struct cutting cutting = cut_both_ways(split_item, stream, chunk_size);
    json_auto_t *pieces = cutting.pieces, *list = parse_strictly(stream), *items = json_array();
    if (!is_list(list) || cutting.too_large)
        return;
    each_element(piece, pieces)
        json_array_append_new(items, parse_strictly(text_of(piece)));
    assert(cutting.whole && json_equal(items, json_at(list, "items")));
}

static void check_watch(struct span stream, size_t chunk_size)
{
    json_auto_t *lines = cut_both_ways(split_line, stream, chunk_size).pieces;
    each_element(line, lines) {
        struct span text = text_of(line), expected = take_until(&stream, "\n");
        assert(same_bytes(text, expected));
        struct kube_event event;
        char version[RESOURCE_VERSION_ROOM];
        enum watch_line kind = watch_line_parse(text, &event, version);
        assert(lies_within(event.object, text));
        struct kube_status status = status_parse(kind == WATCH_ERROR ? event.object : text, 500);
        assert(*status.message && is_printable(status.message) && is_printable(status.reason));

        json_auto_t *parsed = parse_strictly(text);
        if (kind == WATCH_EVENT && parsed && !memchr(text.data, '\\', text.length))
            assert(equal(event.resource_version,
                         string_at(parsed, "object", "metadata", "resourceVersion")));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t chunk_size = 1 + size % 13;
    check_list(INPUT(data, size), chunk_size);
    check_watch(INPUT(data, size), chunk_size);
    return 0;
}
