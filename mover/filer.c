#include "mover/filer.h"

#include <arpa/inet.h>
#include <openssl/hmac.h>
#include <unistd.h>

#include "drover/encoding.h"
#include "mover/contents.h"

#define TOKEN_LIFETIME (1 * HOURS)
#define ATTEMPTS 16 /* over two minutes, which a restart of the filer may take */
#define PAGE_SIZE 128
#define LARGEST_PAGE (32 << 20)
#define GRPC_HEAD_SIZE 5
#define GRPC_NOT_FOUND 5

static void add_varint(struct buffer *message, uint64_t number)
{
    do {
        buffer_add(message, &(unsigned char){ (number & 0x7f) | (number > 0x7f) << 7 }, 1);
    } while (number >>= 7);
}

void proto_add_bytes(struct buffer *message, unsigned number, struct span bytes)
{
    add_varint(message, number << 3 | 2);
    add_varint(message, bytes.length);
    buffer_add(message, bytes.data, bytes.length);
}

void proto_add_integer(struct buffer *message, unsigned number, uint64_t integer)
{
    add_varint(message, number << 3);
    add_varint(message, integer);
}

bool filer_open(struct filer *filer, const json_t *options, struct error *error)
{
    *filer = (struct filer){ string_at(options, "url"), string_at(options, "grpc"),
                             .grpc = peer_with_tls(options),
                             .key = read_key(string_at(options, "keyFile"), error) };
    filer->grpc.speaks_grpc = true;
    return filer->key;
}

void filer_close(struct filer *filer)
{
    peer_close(&filer->http);
    peer_close(&filer->grpc);
    free(filer->key);
}

static void add_base64url(struct buffer *token, struct span bytes)
{
    auto_free char *text = base64_encode(bytes);
    for (const char *at = text; *at && *at != '='; at++)
        buffer_add(token, *at == '+' ? "-" : *at == '/' ? "_" : at, 1);
}

static char *authorization(const struct filer *filer)
{
    auto_free char *claims = format("{\"exp\":%ld}", (clock_unix() + TOKEN_LIFETIME) / SECONDS);
    auto_buffer token = { 0 };
    add_base64url(&token, span_of("{\"alg\":\"HS256\",\"typ\":\"JWT\"}"));
    buffer_add_text(&token, ".");
    add_base64url(&token, span_of(claims));
    unsigned char signature[DIGEST_SIZE];
    HMAC(EVP_sha256(), filer->key, (int)strlen(filer->key), (unsigned char *)token.data,
         token.length, signature, NULL);
    buffer_add_text(&token, ".");
    add_base64url(&token, (struct span){ (char *)signature, sizeof signature });
    return format("Authorization: Bearer %s", token.data);
}

enum found filer_request(struct filer *filer, const char *path, struct exchange exchange,
                         struct error *error)
{
    auto_free char *escaped = escape_path(path);
    auto_free char *url = format("%s%s", filer->url, escaped);
    auto_free char *token = authorization(filer);
    exchange.url = url;
    exchange.headers = (const char *const[]){ token, NULL };
    bool answered = transfer(&filer->http, &exchange, error);
    auto_buffer reply = exchange.reply;
    if (answered && exchange.status / 100 == 2)
        return FOUND;
    if (answered)
        error_set(error, "it answers %d %.200s", exchange.status, buffer_text(&reply));
    if (answered || exchange.may_pass)
        error_wrap(error, "%s %.200s at the filer", exchange.method, path);
    return exchange.status == 404 ? ABSENT : UNKNOWN;
}

/* Joins the messages of the reply, which to protobuf is one message with their fields repeated. */
static enum found call(struct filer *filer, const char *method, const struct buffer *request,
                       struct buffer *joined, struct error *error)
{
    auto_buffer body = { 0 };
    buffer_add(&body, "", 1);
    buffer_add(&body, &(uint32_t){ htonl(request->length) }, sizeof(uint32_t));
    buffer_add(&body, request->data, request->length);
    auto_free char *url = format("%s/filer_pb.SeaweedFiler/%s", filer->grpc_url, method);
    struct exchange exchange = { "POST", url,
                                 (const char *const[]){ "Content-Type: application/grpc",
                                                        "TE: trailers", NULL },
                                 buffer_span(&body), .reply_limit = LARGEST_PAGE };
    bool answered = transfer(&filer->grpc, &exchange, error);
    for (int tries = 1; !answered && exchange.may_pass && tries < ATTEMPTS; tries++) {
        sleep(tries);
        answered = transfer(&filer->grpc, &exchange, error);
    }
    auto_buffer reply = exchange.reply;
    if (answered && exchange.grpc_status)
        error_set(error, "status %d %s", exchange.grpc_status, exchange.grpc_message);
    if (!answered || exchange.grpc_status) {
        error_wrap(error, "%s at the filer", method);
        bool is_absent = exchange.grpc_status == GRPC_NOT_FOUND ||
                         contains(exchange.grpc_message, "no entry is found");
        return is_absent ? ABSENT : UNKNOWN;
    }
    buffer_free(joined);
    for (size_t at = 0; at + GRPC_HEAD_SIZE <= reply.length;) {
        uint32_t length;
        memcpy(&length, reply.data + at + 1, sizeof length);
        at += GRPC_HEAD_SIZE;
        buffer_add(joined, reply.data + at, MIN(ntohl(length), reply.length - at));
        at += ntohl(length);
    }
    return FOUND;
}

bool filer_list(struct filer *filer, const char *folder, const char *after, struct buffer *page,
                struct error *error)
{
    auto_buffer request = { 0 };
    proto_add_bytes(&request, 1, span_of(folder));
    proto_add_bytes(&request, 3, span_of(after));
    proto_add_integer(&request, 5, PAGE_SIZE);
    return call(filer, "ListEntries", &request, page, error) == FOUND;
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
