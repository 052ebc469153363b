/* Sends writes in order, a bounded number at a time, over connections of its own. */
#pragma once

#include "bench/bench.h"

struct write {
    const char *method; /* a PATCH is a merge patch */
    char *path;         /* stolen */
    char *body;         /* stolen; may be NULL */
    /* Optional. Without it, or if it returns false, any answer but 2xx fails the run. */
    bool (*answered)(void *data, const struct http_reply *reply);
    void *data;
    bool ignores_reply; /* it may then come in the form that costs the server least */
};

char *body_of(json_t *stolen);

struct writer *writer_new(struct bench *b, int most_in_flight);
void writer_free(struct writer *writer); /* drops what is left; accepts NULL */

/* A write that the server throttles is sent again. */
void writer_send(struct writer *writer, struct write write);
bool writer_drain(struct writer *writer, const char *what);
