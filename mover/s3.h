/* A bucket of an S3 store, addressed by path. Passing failures are retried. */
#pragma once

#include "drover/json.h"
#include "mover/transfer.h"

struct s3_options {
    const char *endpoint, *region; /* the region may be NULL */
    const char *access_key, *secret_key;
    const char *ca_file; /* NULL: the system's CAs */
};

struct bucket;

/* Also gives the key that `location` names, without a slash at either end. NULL on an error. */
struct bucket *bucket_open(const struct s3_options *options, const char *location, char **key,
                           struct error *error);
void bucket_close(struct bucket **bucket);
#define auto_bucket CLEANUP(bucket_close) struct bucket
char *bucket_location(const struct bucket *bucket, const char *key); /* s3://BUCKET/KEY */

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
