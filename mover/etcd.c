/* etcd sends its failures after a 200, and may simply stop: only the digest proves a snapshot. */
#include "drover/encoding.h"
#include "drover/protobuf.h"
#include "mover/contents.h"

#define LONGEST_MESSAGE (4 << 20)

enum { TOKEN_FIELD = 2, BLOB_FIELD = 3 };

bool snapshot_take(void *data, struct span reply, struct error *error)
{
    struct snapshot *snapshot = data;
    buffer_add(&snapshot->frames, reply.data, reply.length);
    struct span rest = buffer_span(&snapshot->frames), message;
    while (grpc_next_frame(&rest, &message)) {
        struct span blob = proto_find(message, BLOB_FIELD).bytes;
        buffer_add(&snapshot->held, blob.data, blob.length);
        size_t sure = snapshot->held.length - MIN(snapshot->held.length, DIGEST_SIZE);
        digest_add(&snapshot->digest, (struct span){ snapshot->held.data, sure });
        buffer_drop_front(&snapshot->held, sure);
        if (!snapshot->out.write(snapshot->out.data, blob, error))
            return false;
    }
    buffer_drop_front(&snapshot->frames, snapshot->frames.length - rest.length);
    return rest.length <= LONGEST_MESSAGE || error_set(error, "etcd's snapshot is garbled");
}

bool snapshot_end(struct snapshot *snapshot, struct error *error)
{
    auto_free char *computed = digest_take(&snapshot->digest);
    auto_free char *sent = hex_encode(buffer_span(&snapshot->held));
    return (equal(computed, sent) && !snapshot->frames.length) ||
           error_set(error,
                     "etcd's snapshot is truncated or corrupted: it does not end in its digest");
}

void snapshot_free(struct snapshot *snapshot)
{
    buffer_free(&snapshot->frames);
    buffer_free(&snapshot->held);
    digest_free(&snapshot->digest);
}

/* A member without a leader would give a snapshot too, but perhaps an old one. */
static bool call(struct peer *peer, const char *base, const char *method, struct span request,
                 const char *token, struct exchange *exchange, struct error *error)
{
    auto_free char *url = format("%s/etcdserverpb.%s", base, method);
    auto_free char *authorization = token ? format("token: %s", token) : NULL;
    const char *const headers[] = { "Content-Type: application/grpc", "TE: trailers",
                                    "hasleader: true", authorization, NULL };
    auto_buffer body = { 0 };
    grpc_add_frame(&body, request);
    struct exchange made = { "POST", url, headers, buffer_span(&body), .sink = exchange->sink };
    bool answered = transfer(peer, &made, error);
    exchange->reply = made.reply;
    if (!answered)
        return made.may_pass && error_wrap(error, "%s", base);
    return made.grpc_status == 0 ||
           error_set(error, "etcd gives no snapshot: %s",
                     *made.grpc_message ? made.grpc_message : "no reason given");
}

/* NULL if etcd gives none, which is so while its authentication is off. */
static char *ask_for_token(struct peer *peer, const json_t *options, struct error *why_not)
{
    static const struct proto_field fields[] = { { 1, "name" }, { 2, "password" }, { 0 } };
    const char *file = string_at(options, "login", "passwordFile");
    auto_free char *password = file ? read_key(file, why_not) : NULL;
    if (!password)
        return NULL;
    json_auto_t *login =
        json_make("{name: %s, password: %s}", string_at(options, "login", "user"), password);
    auto_buffer request = { 0 };
    proto_encode(login, fields, &request);
    struct exchange exchange = { 0 };
    struct error refusal;
    if (!call(peer, string_at(options, "url"), "Auth/Authenticate", buffer_span(&request), NULL,
              &exchange, &refusal) &&
        contains(refusal.text, "authentication failed"))
        *why_not = refusal;
    auto_buffer reply = exchange.reply;
    struct span rest = buffer_span(&reply), message = { 0 };
    grpc_next_frame(&rest, &message);
    struct span found = proto_find(message, TOKEN_FIELD).bytes;
    auto_free char *token = found.length ? xstrndup(found.data, found.length) : NULL;
    return !token || strpbrk(token, "\r\n") ? NULL : TAKE(token);
}

bool etcd_save(const json_t *options, struct sink out, struct error *error)
{
    CLEANUP(peer_close) struct peer peer = peer_with_tls(options);
    CLEANUP(snapshot_free) struct snapshot snapshot = { out };
    struct error no_token = { "" };
    peer.speaks_grpc = true;
    auto_free char *token = ask_for_token(&peer, options, &no_token);
    struct exchange exchange = { .sink = { snapshot_take, &snapshot } };
    bool answered = call(&peer, string_at(options, "url"), "Maintenance/Snapshot", span_of(""),
                         token, &exchange, error);
    buffer_free(&exchange.reply);
    if (answered)
        return snapshot_end(&snapshot, error);
    return *no_token.text && error_wrap(error, "cannot log in (%s)", no_token.text);
}
