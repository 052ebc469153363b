/* Turns a list or a watch in protobuf into the same in JSON, as its bytes arrive. Pure. */
#pragma once

#include "drover/protobuf.h"

/* Starts zeroed but for `fields`. Without them, or if the server answers in JSON, it does nothing.
 */
struct transcoder {
    const struct proto_field *fields;
    enum { AT_START, IN_JSON, IN_ENVELOPE, IN_OBJECTS, AT_END } place;
    uint64_t left;  /* of a list's message */
    bool has_items; /* so far */
    struct buffer pending, json;
};

/* The text lasts until the next call. A malformed stream gives JSON that is incomplete or garbled.
 */
struct span transcode_list(struct transcoder *transcoder, struct span input);
struct span transcode_watch(struct transcoder *transcoder, struct span input);
void transcoder_clear(struct transcoder *transcoder); /* it can be used again */

char *transcode_status(struct span body); /* NULL unless it is a Status in protobuf */
