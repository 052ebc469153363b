/* etcd sends its failures after a 200, and may simply stop: only the digest proves a snapshot. */
#include "drover/encoding.h"
#include "drover/scan.h"
#include "mover/contents.h"

#define LONGEST_LINE (4 << 20)

/* A member without a leader would give a snapshot too, but perhaps an old one. */
static const char *const needs_leader[] = { "Grpc-Metadata-hasleader: true", NULL };

static bool refuse(struct span reply, struct error *error)
{
    struct span nested = scan_at(reply, "error", "message");
    auto_free char *message = scan_string(nested.data ? nested : scan_at(reply, "message"));
    return error_set(error, "etcd gives no snapshot: %.300s",
                     message ? message : "no reason given");
}

static bool take_line(struct snapshot *snapshot, struct span line, struct error *error)
{
    if (!scan_into(line, "result").data)
        return refuse(line, error);
    auto_free char *encoded = scan_string(scan_at(line, "result", "blob"));
    auto_buffer blob = { 0 };
    if (encoded && !base64_decode(span_of(encoded), &blob))
        return error_set(error, "etcd's snapshot is garbled");
    buffer_add(&snapshot->held, blob.data, blob.length);
    size_t sure = snapshot->held.length - MIN(snapshot->held.length, DIGEST_SIZE);
    digest_add(&snapshot->digest, (struct span){ snapshot->held.data, sure });
    buffer_drop_front(&snapshot->held, sure);
    return snapshot->out.write(snapshot->out.data, buffer_span(&blob), error);
}

bool snapshot_take(void *data, struct span reply, struct error *error)
{
    struct snapshot *snapshot = data;
    for (const char *end; reply.length && (end = memchr(reply.data, '\n', reply.length));) {
        size_t length = end - reply.data + 1;
        buffer_add(&snapshot->line, reply.data, length - 1);
        if (snapshot->line.length && !take_line(snapshot, buffer_span(&snapshot->line), error))
            return false;
        snapshot->line.length = 0;
        reply = (struct span){ end + 1, reply.length - length };
    }
    buffer_add(&snapshot->line, reply.data, reply.length);
    return snapshot->line.length <= LONGEST_LINE || error_set(error, "etcd's snapshot is garbled");
}

bool snapshot_end(struct snapshot *snapshot, struct error *error)
{
    if (snapshot->line.length && !take_line(snapshot, buffer_span(&snapshot->line), error))
        return false;
    auto_free char *computed = digest_take(&snapshot->digest);
    auto_free char *sent = hex_encode(buffer_span(&snapshot->held));
    return equal(computed, sent) ||
           error_set(error,
                     "etcd's snapshot is truncated or corrupted: it does not end in its digest");
}

void snapshot_free(struct snapshot *snapshot)
{
    buffer_free(&snapshot->line);
    buffer_free(&snapshot->held);
    digest_free(&snapshot->digest);
}

/* NULL if etcd gives none, which is so while its authentication is off. */
static char *ask_for_token(struct peer *peer, const json_t *options, struct error *why_not)
{
    const char *file = string_at(options, "login", "passwordFile");
    auto_free char *password = file ? read_key(file, why_not) : NULL;
    if (!password)
        return NULL;
    json_auto_t *login =
        json_make("{name: %s, password: %s}", string_at(options, "login", "user"), password);
    auto_free char *body = json_text(login);
    auto_free char *url = format("%s/v3/auth/authenticate", string_at(options, "url"));
    struct exchange exchange = { "POST", url, needs_leader, span_of(body) };
    bool answered = transfer(peer, &exchange, why_not);
    auto_buffer reply = exchange.reply;
    auto_free char *message = scan_string(scan_at(buffer_span(&reply), "message"));
    auto_free char *token = scan_string(scan_at(buffer_span(&reply), "token"));
    if (answered && message && !contains(message, "not enabled"))
        error_set(why_not, "%.200s", message);
    return is_empty(token) || strpbrk(token, "\r\n") ? NULL : TAKE(token);
}

bool etcd_save(const json_t *options, struct sink out, struct error *error)
{
    CLEANUP(peer_close) struct peer peer = peer_with_tls(options);
    CLEANUP(snapshot_free) struct snapshot snapshot = { out };
    struct error no_token = { "" };
    auto_free char *token = ask_for_token(&peer, options, &no_token);
    auto_free char *authorization = token ? format("Authorization: %s", token) : NULL;
    auto_free char *url = format("%s/v3/maintenance/snapshot", string_at(options, "url"));
    struct exchange exchange = { "POST", url,
                                 (const char *const[]){ needs_leader[0], authorization, NULL },
                                 span_of("{}"), .sink = { snapshot_take, &snapshot } };
    bool answered = transfer(&peer, &exchange, error);
    auto_buffer refusal = exchange.reply;
    if (answered && exchange.status == 200)
        return snapshot_end(&snapshot, error);
    if (answered)
        refuse(buffer_span(&refusal), error);
    else if (exchange.may_pass)
        return error_wrap(error, "%s", string_at(options, "url"));
    return *no_token.text && error_wrap(error, "cannot log in (%s)", no_token.text);
}
