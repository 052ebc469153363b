#include "mover/s3.h"

#include <unistd.h>

#include "drover/encoding.h"
#include "drover/pki.h"
#include "mover/digest.h"

#define ATTEMPTS 6
#define FIRST_PAUSE 250 /* ms; it doubles */
#define MOST_LISTED 500000

const char *bucket_open(struct bucket *bucket, const struct s3_options *options,
                        const char *location, struct error *error)
{
    const char *name = starts_with(location, "s3://") ? location + strlen("s3://") : "";
    size_t length = strcspn(name, "/");
    if (!length) {
        error_set(error, "\"%s\" is no location such as s3://bucket/path", location);
        return NULL;
    }
    bucket->name = keep_text(xstrndup(name, length));
    bucket->url = textf("%s%s%s", options->endpoint, ends_with(options->endpoint, "/") ? "" : "/",
                        bucket->name);
    const char *region = is_empty(options->region) ? "us-east-1" : options->region;
    bucket->peer = (struct peer){ options->ca_file, .signing = textf("aws:amz:%s:s3", region),
                                  .access_key = options->access_key,
                                  .secret_key = options->secret_key, .is_outside = true };
    char *key = xstrdup(name + length + strspn(name + length, "/"));
    while (ends_with(key, "/"))
        key[strlen(key) - 1] = '\0';
    return keep_text(key);
}

void bucket_close(struct bucket *bucket)
{
    peer_close(&bucket->peer);
}

const char *bucket_location(const struct bucket *bucket, const char *key)
{
    return textf("s3://%s/%s", bucket->name, key);
}

char *escape_path(const char *path)
{
    auto_free char *escaped = url_escape(path);
    return replace_all(escaped, "%2F", "/");
}

/* The store's own message is left out, since it may quote the access key. */
static enum found explain(const struct bucket *bucket, const struct exchange *exchange,
                          const char *key, struct error *error)
{
    json_auto_t *reply = xml_parse(buffer_span(&bucket->peer.reply));
    const char *code = string_at(reply, "Code");
    /* A proxy on the way may answer 404 as well, and knows nothing of the key. */
    bool is_absent = key && exchange->status == 404 && equal(code, "NoSuchKey");
    if (equal(code, "NoSuchBucket") || (exchange->status == 404 && !key))
        error_set(error, "bucket %s does not exist", bucket->name);
    else if (equal(code, "InvalidAccessKeyId") || equal(code, "SignatureDoesNotMatch"))
        error_set(error, "the store refuses the %s (%s)",
                  equal(code, "InvalidAccessKeyId") ? "access key" : "secret key", code);
    else if (is_absent)
        error_set(error, "s3://%s/%s is missing", bucket->name, key);
    else
        error_set(error, "%s s3://%s/%s: the store answers %d %.60s", exchange->method,
                  bucket->name, key ? key : "", exchange->status, code ? code : "");
    return is_absent ? ABSENT : UNKNOWN;
}

/*
 * Without a folder, `name` is a query: sorted and escaped, since curl signs it as it is. A sink
 * must be a digest's.
 */
static enum found request(struct bucket *bucket, struct exchange exchange, const char *folder,
                          const char *name, struct error *error)
{
    auto_free char *key = folder ? format("%s/%s", folder, name) : NULL;
    auto_free char *path = key ? escape_path(key) : NULL;
    auto_free char *url = format(key ? "%s/%s" : "%s?%s", bucket->url, key ? path : name);
    auto_free char *digest = pki_sha256_hex(exchange.body.data ? exchange.body : span_of(""));
    auto_free char *digest_header = format("x-amz-content-sha256: %s", digest);
    const char *const headers[] = { digest_header, "Content-Type: application/octet-stream", NULL };
    exchange.url = url;
    exchange.headers = headers;
    bool answered = false;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        usleep(attempt ? (FIRST_PAUSE << (attempt - 1)) * 1000 : 0);
        if (exchange.sink.write)
            digest_free(exchange.sink.data);
        answered = transfer(&bucket->peer, &exchange, error);
        if (answered ? exchange.status < 500 && exchange.status != 429 : !exchange.may_pass)
            break;
    }
    if (!answered) {
        error_wrap(error, "%s", bucket->url);
        return UNKNOWN;
    }
    return exchange.status / 100 == 2 ? FOUND : explain(bucket, &exchange, key, error);
}

bool s3_put(struct bucket *bucket, const char *folder, const char *name, struct span bytes,
            struct error *error)
{
    return request(bucket, (struct exchange){ "PUT", .body = bytes }, folder, name, error) == FOUND;
}

bool s3_delete(struct bucket *bucket, const char *folder, const char *name, struct error *error)
{
    return request(bucket, (struct exchange){ "DELETE" }, folder, name, error) != UNKNOWN;
}

enum found s3_get(struct bucket *bucket, const char *folder, const char *name, size_t limit,
                  struct buffer *content, struct error *error)
{
    buffer_free(content);
    struct exchange exchange = { "GET", .reply_limit = limit };
    enum found found = request(bucket, exchange, folder, name, error);
    *content = bucket->peer.reply;
    bucket->peer.reply = (struct buffer){ 0 };
    return found;
}

static bool add_to_digest(void *digest, struct span bytes, struct error *error)
{
    digest_add(digest, bytes);
    return true;
}

char *s3_digest(struct bucket *bucket, const char *folder, const char *name, struct error *error)
{
    auto_digest digest = { 0 };
    struct exchange exchange = { "GET", .sink = { add_to_digest, &digest } };
    return request(bucket, exchange, folder, name, error) == FOUND ? digest_take(&digest) : NULL;
}

static void add_names(const json_t *page, const char *prefix, bool only_folders, json_t *names)
{
    each_element(entry, json_at(page, only_folders ? "CommonPrefixes" : "Contents")) {
        auto_free char *key = xstrdup(string_at(entry, only_folders ? "Prefix" : "Key"));
        int64_t size = 0;
        parse_int64(string_at(entry, "Size"), &size);
        if (only_folders && ends_with(key, "/"))
            key[strlen(key) - 1] = '\0';
        if (starts_with(key, prefix) && !ends_with(key, "/"))
            json_put(names, json_integer(size), key + strlen(prefix));
    }
}

json_t *s3_list(struct bucket *bucket, const char *folder, bool only_folders, struct error *error)
{
    json_auto_t *names = json_object();
    auto_free char *prefix = format("%s%s", folder, *folder ? "/" : "");
    auto_free char *escaped_prefix = url_escape(prefix);
    for (auto_free char *token = NULL;;) {
        auto_free char *escaped = url_escape(token ? token : "");
        auto_free char *query =
            format("%s%s%s%slist-type=2&prefix=%s", token ? "continuation-token=" : "", escaped,
                   token ? "&" : "", only_folders ? "delimiter=%2F&" : "", escaped_prefix);
        if (request(bucket, (struct exchange){ "GET" }, NULL, query, error) != FOUND)
            return NULL;
        json_auto_t *page = xml_parse(buffer_span(&bucket->peer.reply));
        auto_free char *before = token;
        token = xstrdup(string_at(page, "NextContinuationToken"));
        add_names(page, prefix, only_folders, names);
        if (equal(string_at(page, "IsTruncated"), "false"))
            return json_share(names);
        if (is_empty(token) || equal(token, before) || json_object_size(names) > MOST_LISTED) {
            error_set(error, "s3://%s/%s: the store's answer is no list of at most %d objects",
                      bucket->name, folder, MOST_LISTED);
            return NULL;
        }
    }
}
