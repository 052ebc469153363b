/* What lists and watches share: the query, retries, reports, and cancelling from a callback. */
#pragma once

#include "common/kube/client.h"
#include "common/kube/protobuf_to_json.h"
#include "common/kube/reply.h"
#include "drover/loop.h"

/* The first member of a list or a watch, which is freed with it. */
struct reader {
    struct kube_client *client;
    const char *verb;
    char *path, *selectors; /* the second as "&name=value", escaped */
    kube_trouble_fn *trouble;
    void *data;

    struct kube_call *call;
    struct transcoder transcoder;
    struct splitter splitter;
    struct timer *timer; /* starts the next attempt */
    struct backoff backoff;
    uint64_t cause; /* a digest of the trouble last logged; 0: none */
    bool may_be_missing, calling, cancelled;
};

void reader_open(struct reader *reader, struct kube_client *client, const char *verb,
                 const struct kube_query *query, loop_fn *attempt);
void reader_cancel(struct reader *reader);
/* Forgets the bytes of the last attempt, and returns what the next accepts; NULL for JSON. */
const char *reader_begin(struct reader *reader);

/* Calls the user. Gives false if they cancelled the reader, which is then gone. */
#define READER_CALL(reader, callback, ...)                                                         \
    ({                                                                                             \
        (reader)->calling = true;                                                                  \
        if (callback)                                                                              \
            (callback)((reader)->data, ##__VA_ARGS__);                                             \
        reader_survived(reader);                                                                   \
    })
bool reader_survived(struct reader *reader);

/* Ends the attempt, plans the next, and tells the user: do not touch the reader afterwards. */
void reader_fail(struct reader *reader, const struct kube_status *cause, millis at_least);

/* An attempt got through. Returns as READER_CALL does. */
bool reader_recover(struct reader *reader);

uint32_t random_number(void);
