/*
 * Turns the fields that a table names, of an object in Kubernetes' protobuf, into the JSON that the
 * API server would have sent for them. The server encodes protobuf for a tenth of the cost, and
 * whatever is not in the table is passed over by its length. Pure.
 */
#pragma once

#include "drover/base.h"

enum proto_type {
    PROTO_TEXT, /* left out if empty */
    PROTO_INTEGER,
    PROTO_BOOLEAN,
    PROTO_TIME,
    PROTO_TEXT_MAP,
    PROTO_QUANTITY_MAP,
    PROTO_MESSAGE,
    PROTO_MESSAGES,
};

/* Tables end in { 0 }. */
struct proto_field {
    uint64_t number;
    const char *name;
    enum proto_type type;
    const struct proto_field *fields; /* of a message */
};

/* Appends a JSON object. A malformed message gives false, and text that is of no use. */
bool proto_project(struct span message, const struct proto_field *fields, struct buffer *json);

/* The message within the envelope that begins "k8s\0"; no data if it is not such an envelope. */
struct span proto_unwrap(struct span envelope);

/* The fields of a message, one at a time. */
struct proto_value {
    uint64_t number;
    uint64_t integer;  /* or the length of `bytes` */
    struct span bytes; /* no data for an integer */
};

/* Both give false, and consume nothing, at the end, and where the field is cut short or malformed.
 */
bool proto_next(struct span *rest, struct proto_value *value);
bool proto_next_head(struct span *rest, struct proto_value *value); /* stops before its bytes */

struct proto_value proto_find(struct span message, unsigned number); /* zeroed if it has none */
