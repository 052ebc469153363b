#include "mover/filer.h"

#include <endian.h>
#include <inttypes.h>
#include <openssl/hmac.h>
#include <unistd.h>

#include "drover/encoding.h"
#include "mover/contents.h"

#define TOKEN_LIFETIME (1 * HOURS)
#define ATTEMPTS 16 /* over two minutes, which a restart of the filer may take */
#define PUT_PATIENCE (2 * MINUTES)
#define PROXY "/?proxyChunkId=" /* the filer passes such a request on to a volume server */
#define PAGE_SIZE 128
#define LARGEST_PAGE (32 << 20)

#define GRPC_NOT_FOUND 5

bool filer_open(struct filer *filer, const json_t *options, struct error *error)
{
    *filer = (struct filer){ string_at(options, "url"), string_at(options, "grpc"),
                             .http = peer_with_tls(options), .grpc = peer_with_tls(options),
                             .key = read_key(string_at(options, "keyFile"), error) };
    filer->grpc.speaks_grpc = true;
    const json_t *pair = json_at(options, "tls", "http"); /* where that port trusts another CA */
    if (pair) {
        filer->http.certificate_file = string_at(pair, "certificate");
        filer->http.key_file = string_at(pair, "key");
    }
    const char *volume_key = string_at(options, "volumeKeyFile");
    auto_free char *spool = format("%s/spool", string_at(options, "scratch"));
    return filer->key && (!volume_key || (filer->volume_key = read_key(volume_key, error))) &&
           file_open(&filer->spool, spool, O_RDWR | O_CREAT | O_TRUNC, error) &&
           (unlink(spool) == 0 || file_failed(spool, error));
}

void filer_close(struct filer *filer)
{
    peer_close(&filer->http);
    peer_close(&filer->grpc);
    file_close(&filer->spool);
}

static void add_base64url(struct buffer *token, struct span bytes)
{
    auto_free char *text = base64_encode(bytes);
    for (const char *at = text; *at && *at != '='; at++)
        buffer_add(token, *at == '+' ? "-" : *at == '/' ? "_" : at, 1);
}

/* A volume server's token is for one chunk. */
static char *authorization(const char *key, const char *chunk_id)
{
    json_auto_t *object =
        json_make("{exp: %ld, fid: %s}", (clock_unix() + TOKEN_LIFETIME) / SECONDS, chunk_id);
    auto_free char *claims = json_text(object);
    auto_buffer token = { 0 };
    add_base64url(&token, span_of("{\"alg\":\"HS256\",\"typ\":\"JWT\"}"));
    buffer_add_text(&token, ".");
    add_base64url(&token, span_of(claims));
    unsigned char signature[DIGEST_SIZE];
    HMAC(EVP_sha256(), key, (int)strlen(key), (unsigned char *)token.data, token.length, signature,
         NULL);
    buffer_add_text(&token, ".");
    add_base64url(&token, (struct span){ (char *)signature, sizeof signature });
    return format("Authorization: Bearer %s", token.data);
}

enum found filer_request(struct filer *filer, const char *path, struct exchange exchange,
                         struct error *error)
{
    auto_free char *escaped = escape_path(path);
    auto_free char *url = format("%s%s", filer->url, escaped);
    auto_free char *token = authorization(filer->key, NULL);
    exchange.url = url;
    exchange.headers = (const char *const[]){ token, NULL };
    bool answered = transfer(&filer->http, &exchange, error);
    if (answered && exchange.status / 100 == 2)
        return FOUND;
    if (answered)
        error_set(error, "it answers %d %.200s", exchange.status, buffer_text(&filer->http.reply));
    if (answered || exchange.may_pass)
        error_wrap(error, "%s %.200s at the filer", exchange.method, path);
    return exchange.status == 404 ? ABSENT : UNKNOWN;
}

/* Joins the messages of the reply, which to protobuf is one message with their fields repeated. */
static enum found call(struct filer *filer, const char *method, const struct buffer *request,
                       struct buffer *joined, struct error *error)
{
    auto_free char *url = format("%s/filer_pb.SeaweedFiler/%s", filer->grpc_url, method);
    struct exchange exchange = { "POST", url, .body = buffer_span(request),
                                 .reply_limit = LARGEST_PAGE };
    bool answered = transfer(&filer->grpc, &exchange, error);
    for (int tries = 1; !answered && exchange.may_pass && tries < ATTEMPTS; tries++) {
        sleep(tries);
        answered = transfer(&filer->grpc, &exchange, error);
    }
    if (answered && exchange.grpc_status)
        error_set(error, "status %d %s", exchange.grpc_status, exchange.grpc_message);
    if (!answered || exchange.grpc_status) {
        error_wrap(error, "%s at the filer", method);
        bool is_absent = exchange.grpc_status == GRPC_NOT_FOUND ||
                         contains(exchange.grpc_message, "no entry is found");
        return is_absent ? ABSENT : UNKNOWN;
    }
    buffer_free(joined);
    struct span rest = buffer_span(&filer->grpc.reply), message;
    while (grpc_next_frame(&rest, &message))
        buffer_add(joined, message.data, message.length);
    buffer_free(&filer->grpc.reply); /* a page may be large */
    if (rest.length)
        error_set(error, "%s at the filer: its reply is garbled", method);
    return rest.length ? UNKNOWN : FOUND;
}

/* The entry of a large file may have a megabyte of chunks. */
bool filer_list(struct filer *filer, const char *folder, const char *after, struct buffer *page,
                struct error *error)
{
    for (unsigned size = PAGE_SIZE;; size /= 8) {
        auto_buffer request = { 0 };
        proto_add_bytes(&request, 1, span_of(folder));
        proto_add_bytes(&request, 3, span_of(after));
        proto_add_integer(&request, 5, size);
        bool has_come = call(filer, "ListEntries", &request, page, error) == FOUND;
        if (has_come || !filer->grpc.is_too_large || size < 8)
            return has_come;
    }
}

enum found filer_look_up(struct filer *filer, const char *folder, const char *name,
                         struct buffer *entry, struct error *error)
{
    auto_buffer request = { 0 };
    auto_buffer reply = { 0 };
    proto_add_bytes(&request, 1, span_of(folder));
    proto_add_bytes(&request, 2, span_of(name));
    enum found found = call(filer, "LookupDirectoryEntry", &request, &reply, error);
    struct span bytes = proto_find(buffer_span(&reply), 1).bytes;
    entry->length = 0;
    buffer_add(entry, bytes.data, bytes.length);
    if (found == FOUND && !bytes.length)
        error_set(error, "the filer has no entry %.200s in %.200s", name, folder);
    return found == FOUND && !bytes.length ? ABSENT : found;
}

bool filer_create(struct filer *filer, const char *folder, struct span entry, struct error *error)
{
    auto_buffer request = { 0 };
    auto_buffer reply = { 0 };
    proto_add_bytes(&request, 1, span_of(folder));
    proto_add_bytes(&request, 2, entry);
    if (call(filer, "CreateEntry", &request, &reply, error) != FOUND)
        return false;
    struct span refusal = proto_find(buffer_span(&reply), 1).bytes;
    return !refusal.length || error_set(error, "the filer refuses an entry of %.200s: %.*s", folder,
                                        (int)MIN(refusal.length, 200), refusal.data);
}

/* "3,01637037d6": the volume, the key in whole bytes, and the cookie. */
static char *chunk_id(struct span chunk)
{
    struct span id = proto_find(chunk, CHUNK_ID).bytes,
                text = proto_find(chunk, CHUNK_ID_TEXT).bytes;
    if (!id.length) {
        char *spelt = xstrndup(text.data, text.length);
        spelt[strspn(spelt, "0123456789abcdef,_")] = '\0';
        return spelt;
    }
    uint64_t key = proto_find(id, 2).integer;
    struct span fixed = proto_find(id, 3).bytes;
    uint32_t cookie = 0;
    if (fixed.length == sizeof cookie)
        memcpy(&cookie, fixed.data, sizeof cookie);
    int digits = 2;
    while (digits < 16 && key >> 4 * digits)
        digits += 2;
    return format("%" PRIu64 ",%0*" PRIx64 "%08x", proto_find(id, 1).integer, digits, key,
                  le32toh(cookie));
}

enum found filer_get_chunk(struct filer *filer, struct span chunk, bool *is_gzipped,
                           struct error *error)
{
    auto_free char *id = chunk_id(chunk);
    auto_free char *url = format("%s" PROXY "%s", filer->url, *id ? id : "0,0");
    auto_free char *token =
        filer->volume_key ? authorization(filer->volume_key, id) : authorization(filer->key, NULL);
    struct exchange exchange = { "GET", url,
                                 (const char *const[]){
                                     token, is_gzipped ? "Accept-Encoding: gzip" : NULL, NULL },
                                 .sink = file_sink(&filer->spool) };
    bool answered = transfer(&filer->http, &exchange, error);
    size_t length = filer->spool.length, wanted = proto_find(chunk, CHUNK_SIZE).integer;
    if (is_gzipped)
        *is_gzipped = exchange.is_gzipped;
    bool has_own_size = is_gzipped && !*is_gzipped && !proto_find(chunk, CHUNK_CIPHER_KEY).number;
    if (exchange.status == 200 && (!has_own_size || length >= wanted))
        return FOUND;
    if (exchange.status == 200)
        error_set(error, "it has %zu bytes, not %zu", length, wanted);
    else if (answered)
        error_set(error, "the filer answers %d", exchange.status);
    error_wrap(error, "chunk %s", id);
    bool is_lost = answered
                       ? exchange.status == 200 || exchange.status == 404 || exchange.status >= 500
                       : exchange.may_pass && length;
    return is_lost ? ABSENT : UNKNOWN;
}

static bool try_to_put(struct filer *filer, const struct buffer *request, bool is_gzipped,
                       struct buffer *chunk, struct error *error)
{
    enum { ASSIGNED_ID = 1, ASSIGNED_TOKEN = 5, ASSIGNED_ERROR = 8 };
    auto_buffer place = { 0 };
    if (call(filer, "AssignVolume", request, &place, error) != FOUND)
        return false;
    struct span id = proto_find(buffer_span(&place), ASSIGNED_ID).bytes;
    struct span token = proto_find(buffer_span(&place), ASSIGNED_TOKEN).bytes;
    struct span refusal = proto_find(buffer_span(&place), ASSIGNED_ERROR).bytes;
    if (!id.length)
        return error_set(error, "%.*s", (int)MIN(refusal.length, 200),
                         refusal.length ? refusal.data : "");
    auto_free char *url = format("%s" PROXY "%.*s", filer->url, (int)id.length, id.data);
    auto_free char *header =
        token.length ? format("Authorization: Bearer %.*s", (int)token.length, token.data)
                     : authorization(filer->key, NULL);
    struct exchange exchange = { "PUT", url,
                                 (const char *const[]){
                                     header, "Content-Type: application/octet-stream",
                                     is_gzipped ? "Content-Encoding: gzip" : NULL, NULL },
                                 .source = file_source(&filer->spool) };
    bool answered = transfer(&filer->http, &exchange, error);
    if (exchange.status / 100 != 2)
        return answered && error_set(error, "the filer answers %d %.200s", exchange.status,
                                     buffer_text(&filer->http.reply));
    proto_add_bytes(chunk, CHUNK_ID_TEXT, id);
    return true;
}

/* Each try is given another place, since the volume of the last may have filled. */
bool filer_put_chunk(struct filer *filer, const char *path, uint64_t ttl_seconds, bool is_gzipped,
                     struct buffer *chunk, struct error *error)
{
    auto_buffer request = { 0 };
    proto_add_integer(&request, 1, 1);
    proto_add_integer(&request, 4, ttl_seconds);
    proto_add_bytes(&request, 6, span_of(path));
    millis end = clock_now() + PUT_PATIENCE;
    for (int tries = 0; !try_to_put(filer, &request, is_gzipped, chunk, error); tries++) {
        if (clock_now() > end)
            return error_wrap(error, "storing a chunk of %.200s", path);
        sleep(tries);
    }
    return true;
}
