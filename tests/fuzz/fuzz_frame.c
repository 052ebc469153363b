/* A sound frame is the only encoding of its message, and every message has one. */
#include "drover/wire.h"
#include "tests/fuzz/fuzz.h"

#define BELOW_2_62(number) ((number) & ((UINT64_C(1) << 62) - 1))

static void check_records(struct span records)
{
    auto_buffer again = { 0 };
    struct feed_record record;
    for (struct span rest = records; feed_record_next(&rest, &record);) {
        const struct resource *resource = &record.resource;
        if (record.type == RECORD_PUT || record.type == RECORD_REMOVE)
            assert(resource->kind < RESOURCE_KINDS && strlen(resource->name) <= RESOURCE_NAME_MAX);
        if (record.type == RECORD_PUT)
            assert(strlen(resource->text.data) == resource->text.length);
        feed_record_encode(&record, &again);
    }
    assert(same_bytes(buffer_span(&again), records));
}

static bool check_frame(struct span frame)
{
    struct message message;
    if (message_decode(frame, &message) != FRAME_SOUND)
        return false;
    auto_buffer again = { 0 };
    message_encode(&message, &again);
    if (message.type == MESSAGE_FEED)
        check_records(message.feed.records);
    if (message.type == MESSAGE_HEARTBEAT) {
        /* A newer worker's may have another version, and flags that are unknown here. */
        assert(again.length == frame.length && strlen(message.heartbeat.identity) < IDENTITY_SIZE);
        assert(message.heartbeat.sent_at >= 0);
    } else {
        assert(same_bytes(buffer_span(&again), frame));
    }
    return true;
}

static void take_records(struct span *input, struct buffer *records)
{
    for (uint64_t count = 1 + take_number(input, 1) % 4; count--;) {
        struct feed_record record = { RECORD_BEGIN + take_number(input, 1) % 4 };
        record.resource = (struct resource){ take_number(input, 1) % RESOURCE_KINDS, 0, "shop",
                                             "orders", span_of("{}") };
        record.resource.shard = (int)take_number(input, 1);
        feed_record_encode(&record, records);
    }
}

static void take_frame(struct span *input, struct buffer *frame)
{
    auto_buffer records = { 0 };
    struct message message = { MESSAGE_HEARTBEAT + take_number(input, 1) % MESSAGE_DEATH };
    uint64_t number = take_number(input, 8), count = BELOW_2_62(number);
    struct shard_set shards = { { number, 0, ~number, 1 } };
    message.term = (struct term){ number, ~number, (uint32_t)number };
    if (message.type == MESSAGE_HEARTBEAT)
        message.heartbeat = (struct heartbeat){ count, (millis)count, .leaving = number % 2,
                                                .held = shards, .identity = "worker-0" };
    if (message.type == MESSAGE_GRANT)
        message.grant = (struct grant){ count, count, (millis)count, count, shards };
    if (message.type == MESSAGE_DEATH)
        message.death = (struct death){ number, ~number, "shop", "orders" };
    if (message.type == MESSAGE_FEED) {
        take_records(input, &records);
        message.feed = (struct feed_frame){ count, buffer_span(&records) };
    }
    message_encode(&message, frame);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span input = INPUT(data, size);
    check_frame(input);

    auto_buffer frame = { 0 };
    take_frame(&input, &frame);
    bool is_sound = check_frame(buffer_span(&frame));
    assert(is_sound);

    size_t length = frame.length - take_number(&input, 1) % frame.length;
    auto_free char *spoilt = memcpy(xmalloc(length), frame.data, length);
    while (input.length) {
        size_t place = take_number(&input, 1) % length;
        spoilt[place] = (char)take_number(&input, 1);
    }
    check_frame((struct span){ spoilt, length });
    return 0;
}
