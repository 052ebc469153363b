/*
 * A SeaweedFS filer. Content goes over HTTP. Entries go over gRPC, which alone gives and takes all
 * that describes a file: times, owner, type, and the metadata of S3.
 */
#pragma once

#include "drover/protobuf.h"
#include "mover/s3.h"

/* Fields of filer_pb.Entry, and of its attributes and chunks. */
enum { ENTRY_NAME = 1, ENTRY_IS_FOLDER = 2, ENTRY_CHUNK = 3, ENTRY_ATTRIBUTES = 4 };
enum { ENTRY_HARD_LINK = 7, ENTRY_HARD_LINK_COUNT = 8, ENTRY_CONTENT = 9 };
enum { ATTRIBUTE_SIZE = 1, CHUNK_ENCRYPTION = 12 };

struct filer {
    const char *url, *grpc_url;
    struct peer http, grpc;
    char *key; /* signs its tokens */
};

bool filer_open(struct filer *filer, const json_t *options, struct error *error);
void filer_close(struct filer *filer);

/* ABSENT on a 404. The exchange comes with its method, and a source or a sink. */
enum found filer_request(struct filer *filer, const char *path, struct exchange exchange,
                         struct error *error);

/* A page of the entries after that name, each as field 1 of `page`. It is empty at the end. */
bool filer_list(struct filer *filer, const char *folder, const char *after, struct buffer *page,
                struct error *error);
enum found filer_look_up(struct filer *filer, const char *folder, const char *name,
                         struct buffer *entry, struct error *error);
bool filer_create(struct filer *filer, const char *folder, struct span entry, struct error *error);

void proto_add_bytes(struct buffer *message, unsigned number, struct span bytes);
void proto_add_integer(struct buffer *message, unsigned number, uint64_t integer);
