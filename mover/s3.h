/* A bucket of an S3 store, addressed by path. Passing failures are retried. */
#pragma once

#include "drover/scratch.h"
#include "mover/transfer.h"

struct s3_options {
    const char *endpoint, *region; /* the region may be NULL */
    const char *access_key, *secret_key;
    const char *ca_file; /* NULL: the system's CAs */
};

/* Starts zeroed. Its texts, and those that it gives, are kept. */
struct bucket {
    struct peer peer;
    const char *name, *url;
};

/* Returns the key that `location` names, without a slash at either end. NULL on an error. */
const char *bucket_open(struct bucket *bucket, const struct s3_options *options,
                        const char *location, struct error *error);
void bucket_close(struct bucket *bucket);
#define auto_bucket CLEANUP(bucket_close) struct bucket
const char *bucket_location(const struct bucket *bucket, const char *key); /* s3://BUCKET/KEY */

enum found { FOUND, ABSENT, UNKNOWN }; /* the last two set the error */

/* Each is about the object <folder>/<name>. */
bool s3_put(struct bucket *bucket, const char *folder, const char *name, struct span bytes,
            struct error *error);
bool s3_delete(struct bucket *bucket, const char *folder, const char *name, struct error *error);
enum found s3_get(struct bucket *bucket, const char *folder, const char *name, size_t limit,
                  struct buffer *content, struct error *error);
char *s3_digest(struct bucket *bucket, const char *folder, const char *name, struct error *error);

/*
 * What lies under `folder`, by the rest of its key: {name: size}. With `only_folders`, the names of
 * the folders directly in it. The store sends them in order.
 */
json_t *s3_list(struct bucket *bucket, const char *folder, bool only_folders, struct error *error);

char *escape_path(const char *path); /* as url_escape, but slashes stay */

/*
 * What the root element of an S3 reply holds, two levels deep: {name: text} for an element of text,
 * and {name: [{name: text}]} for those with elements in them. NULL unless it is whole, sound XML.
 */
json_t *xml_parse(struct span text);
