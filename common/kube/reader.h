/* What lists and watches share: the query, retries, reports, and being freed from a callback. */
#pragma once

#include "common/kube/client.h"
#include "common/kube/protobuf_to_json.h"
#include "common/kube/reply.h"
#include "drover/loop.h"

struct kube_reader {
    struct kube_client *client;
    struct kube_handler handler;
    void *data;
    char *path, *selectors; /* the second as "&name=value", escaped */
    bool metadata_only, may_be_missing;
    bool reflects; /* it lists and watches by turns */

    struct kube_call *call;
    struct transcoder transcoder;
    struct splitter splitter;
    struct timer *timer; /* starts the next attempt */
    struct backoff backoff, relist_backoff;
    uint64_t cause;   /* a digest of the trouble last logged; 0: none */
    uint64_t outages; /* of the server, when what has been read was last known to be whole */
    bool calling, freed;

    struct list_state {
        char *next_page;
        bool delivered, page_delivered; /* any item of this list; of this page */
        bool start_over;
    } list;
    struct watch_state {
        millis since;                        /* 0 while it lists */
        char version[RESOURCE_VERSION_ROOM]; /* from which to resume */
        millis began, heard_at;              /* these four are of the present attempt */
        bool established, advanced;
        /* A stream that lives through an outage has missed nothing; one that resumes may have. */
        bool doubtful;
    } watch;
};

void list_attempt(struct kube_reader *reader);
void watch_attempt(struct kube_reader *reader);

void reader_begin_watch(struct kube_reader *reader, const char *resource_version);
void reader_begin_relist(struct kube_reader *reader);

/* Begins an attempt, in place of the last. Without `accept`, the query's projection decides. */
void reader_send(struct kube_reader *reader, struct kube_request request, http_reply_fn *on_reply);

/* Calls the user. Gives false if they freed the reader. */
#define READER_CALL(reader, callback, ...)                                                         \
    ({                                                                                             \
        (reader)->calling = true;                                                                  \
        if ((reader)->handler.callback)                                                            \
            (reader)->handler.callback((reader)->data, ##__VA_ARGS__);                             \
        reader_survived(reader);                                                                   \
    })
bool reader_survived(struct kube_reader *reader);

/* Ends the attempt, plans the next, and tells the user: do not touch the reader afterwards. */
void reader_fail(struct kube_reader *reader, const struct kube_status *cause, millis at_least);

/* An attempt got through. Returns as READER_CALL does. */
bool reader_recover(struct kube_reader *reader);

uint32_t random_number(void);
