/*
 * Calls to etcd, and to its metrics. They go through its JSON gateway, unless certificates are
 * provided: then the gateway is off (see trust.c), and they go by gRPC with the client's.
 */
#include "worker/engines/etcd/etcd.h"

static struct outcome post(struct pass *p, const struct member *m, const char *path,
                           const json_t *request, bool by_grpc, const char *token,
                           struct etcd_reply *reply)
{
    const struct etcd_method *method = etcd_method(path);
    const char *headers[3] = { 0 }, **next = headers;
    struct credentials client = { 0 };
    by_grpc |= cluster_of(p)->tls == TLS_PROVIDED;
    if (by_grpc && cluster_of(p)->tls != TLS_DISABLED)
        TRY(read_credentials(p, &etcd_client_certificate, &client));
    if (method->needs_leader)
        *next++ = by_grpc ? "hasleader: true" : "Grpc-Metadata-hasleader: true";
    if (token)
        *next = textf("Authorization: %s", token);
    struct http_call call = {
        .port = ETCD_CLIENT_PORT,
        .path = by_grpc ? method->grpc.path : textf("/v3/%s", path),
        .body = request ? keep_text(json_text(request)) : "{}",
        .headers = headers,
        .grpc = by_grpc,
        .rpc = by_grpc ? &method->grpc : NULL,
        .certificate = client.certificate,
        .key = client.key,
        .reply_limit = 64 << 10,
        .timeout = method->timeout ? method->timeout : LONGEST_SHORT_CALL,
    };
    const struct answer *answer;
    TRY(pass_http(p, m, &call, &answer));
    if (answer->status == 404 && equal(path, "maintenance/hashkv") && !by_grpc) /* as in 3.4 */
        return post(p, m, path, request, true, token, reply);
    const json_t *body = answer->status == 200 ? answer_json(answer) : NULL;
    *reply = (struct etcd_reply){
        .body = json_is_object(body) ? body : NULL,
        .status = answer->failure ? 0 : answer->status,
        .error = json_is_object(body) ? NULL : answer_summary(answer),
    };
    return DONE;
}

struct outcome etcd_log_in(struct pass *p, const struct member *m, struct etcd_reply *reply)
{
    json_auto_t *request = json_make("{name: " ETCD_ADMIN_USER ", password: %s}",
                                     identity_value(p, ETCD_ADMIN_PASSWORD));
    return post(p, m, "auth/authenticate", request, false, NULL, reply);
}

/*
 * A token holds on every member, and checking a password is dear, so a health check logs in once.
 * Other calls log in where they go, which stays the same however long they last. A learner cannot.
 */
static struct outcome log_in_for(struct pass *p, const struct member *m, struct etcd_reply *reply)
{
    const struct member *other = reachable_member(cluster_of(p), NULL);
    bool is_own_first = !other || (!pass_is_observing(p) && m->state == MEMBER_ACTIVE);
    TRY(etcd_log_in(p, is_own_first ? m : other, reply));
    return reply->body || is_own_first ? DONE : etcd_log_in(p, m, reply);
}

/* A token goes into a header, and what a member says is not trusted. */
static bool is_fit_for_header(const char *token)
{
    for (const char *at = token; at && *at; at++)
        if (*at <= ' ' || *at > '~')
            return false;
    return !is_empty(token);
}

struct outcome etcd_call(struct pass *p, const struct member *m, const char *path, json_t *request,
                         struct etcd_reply *reply)
{
    TRY(post(p, m, path, keep(request), false, NULL, reply));
    if (!contains(reply->error, "user name is empty") &&
        !contains(reply->error, "permission denied") &&
        !contains(reply->error, "user name not found"))
        return DONE;

    struct etcd_reply login;
    TRY(log_in_for(p, m, &login));
    const char *token = string_at(login.body, "token");
    if (is_fit_for_header(token)) {
        TRY(post(p, m, path, request, false, token, reply));
        reply->access = contains(reply->error, "permission denied") ? ACCESS_NO_ROLE : ACCESS_TOKEN;
    } else if (contains(login.error, "authentication failed")) {
        reply->access = ACCESS_NO_USER;
    } else if (login.error && !contains(login.error, "not enabled")) {
        *reply = login;
    }
    return DONE;
}

struct outcome etcd_call_as_client(struct pass *p, const struct member *m, const char *path,
                                   json_t *request, struct etcd_reply *reply)
{
    return post(p, m, path, keep(request), true, NULL, reply);
}

struct outcome etcd_metric(struct pass *p, const struct member *m, const char *name, double *value)
{
    const struct answer *answer;
    struct http_call call = {
        .port = ETCD_METRICS_PORT, .path = "/metrics", .plain = true, .reply_limit = 2 << 20
    };
    TRY(pass_http(p, m, &call, &answer));
    const char *start = textf("\n%s ", name);
    const char *line = answer->status == 200 ? strstr(answer->body, start) : NULL;
    double read = line ? strtod(line + strlen(start), NULL) : -1;
    *value = line && read < 0x1p62 ? MAX(read, 0) : -1;
    return DONE;
}

int64_t etcd_number(const json_t *object, const char *key)
{
    int64_t number = 0;
    parse_int64(string_at(object, key), &number);
    return MIN(MAX(number, 0), INT64_MAX / 4);
}

struct outcome etcd_ask_status(struct pass *p, const struct member *m, struct etcd_status *status)
{
    struct etcd_reply reply;
    TRY(etcd_call(p, m, "maintenance/status", NULL, &reply));
    const json_t *header = json_at(reply.body, "header");
    *status = (struct etcd_status){
        .reply = reply,
        .id = etcd_id_for_people(string_at(header, "member_id")),
        .cluster_id = etcd_id_for_people(string_at(header, "cluster_id")),
        .leader = etcd_id_for_people(string_at(reply.body, "leader")),
        .version = string_at(reply.body, "version"),
        .is_learner = true_at(reply.body, "isLearner"),
        .revision = etcd_number(header, "revision"),
        .size = etcd_number(reply.body, "dbSize"),
        .used = etcd_number(reply.body, "dbSizeInUse"),
        .quota = etcd_number(reply.body, "dbSizeQuota"),
    };
    /* Every member repeats every alarm, as "memberID:7 alarm:CORRUPT", among its own errors. */
    each_element(error, json_at(reply.body, "errors")) {
        const char *text = json_string_value(error);
        status->full |= contains(text, "alarm:NOSPACE");
        status->corrupt |= contains(text, "alarm:CORRUPT");
        if (!status->error && !contains(text, "alarm:"))
            status->error = text;
    }
    return DONE;
}

struct outcome etcd_read_through_quorum(struct pass *p, const struct member *m,
                                        struct etcd_reply *reply)
{
    return etcd_call(p, m, "kv/range", json_make("{key: AA==}"), reply);
}

const char *etcd_id_for_people(const char *decimal)
{
    return decimal ? textf("%llx", strtoull(decimal, NULL, 10)) : NULL;
}

const char *etcd_id_for_wire(const char *hexadecimal)
{
    return hexadecimal ? textf("%llu", strtoull(hexadecimal, NULL, 16)) : NULL;
}

const json_t *etcd_entry_of(const json_t *list, const struct member *m)
{
    each_element(entry, json_at(list, "members"))
        if (json_has_string(json_at(entry, "peerURLs"), etcd_peer_url(m)))
            return entry;
    return NULL;
}

const struct member *etcd_contact(struct pass *p, const struct member *except)
{
    const struct member *contact = NULL;
    each_member(m, etcd_members(p))
        if (m != except && m->health->healthy && (!contact || m->health->leader))
            contact = m;
    return contact;
}
