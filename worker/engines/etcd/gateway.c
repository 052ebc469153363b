/*
 * Calls to etcd, and to its metrics. They go through its JSON gateway, unless certificates are
 * provided: then the gateway is off (see trust.c), and they go by gRPC with the client's.
 */
#include "worker/engines/etcd/etcd.h"

static millis usual_timeout(const char *path)
{
    return equal(path, "maintenance/status") || equal(path, "kv/range") ? 0 : LONGEST_SHORT_CALL;
}

struct call {
    const char *name; /* its path in the gateway */
    const json_t *request;
    millis timeout;
    bool as_client; /* by gRPC even if there is a gateway */
};

static struct outcome post(struct pass *p, const struct member *m, struct call asked,
                           const char *token, struct etcd_reply *reply)
{
    const char *headers[3] = { 0 }, **next = headers;
    struct http_call call = {
        .port = ETCD_CLIENT_PORT,
        .path = textf("/v3/%s", asked.name),
        .body = asked.request ? keep_text(json_text(asked.request)) : "{}",
        .headers = headers,
        .grpc = asked.as_client || cluster_of(p)->tls == TLS_PROVIDED,
        .reply_limit = 64 << 10,
        .timeout = asked.timeout,
    };
    *reply = (struct etcd_reply){ 0 };
    if (call.grpc) {
        struct credentials client;
        TRY(read_credentials(p, &etcd_client_certificate, &client));
        call.rpc = etcd_method(asked.name);
        call.path = call.rpc->path;
        call.certificate = client.certificate;
        call.key = client.key;
    }
    /* Without this header a read without a leader hangs for seconds instead of failing. */
    if (equal(asked.name, "kv/range") || equal(asked.name, "auth/authenticate"))
        *next++ = call.grpc ? "hasleader: true" : "Grpc-Metadata-hasleader: true";
    if (token)
        *next = textf("Authorization: %s", token);

    const struct answer *answer;
    TRY(pass_http(p, m, &call, &answer));
    const json_t *body = answer->status == 200 ? answer_json(answer) : NULL;
    *reply = (struct etcd_reply){
        .body = json_is_object(body) ? body : NULL,
        .status = answer->failure ? 0 : answer->status,
        .error = json_is_object(body) ? NULL : answer_summary(answer),
    };
    return DONE;
}

/*
 * A token holds on every member, and checking a password is dear, so a health check logs in once.
 * Other calls log in where they go, which stays the same however long they last. A learner cannot.
 */
static struct outcome log_in(struct pass *p, const struct member *m, struct etcd_reply *reply)
{
    json_auto_t *request = json_make("{name: " ETCD_ADMIN_USER ", password: %s}",
                                     identity_value(p, ETCD_ADMIN_PASSWORD));
    struct call call = { "auth/authenticate", request, 5 * SECONDS };
    const struct member *other = reachable_member(cluster_of(p), NULL);
    bool is_own_first = !other || (!pass_is_observing(p) && m->state == MEMBER_ACTIVE);
    TRY(post(p, is_own_first ? m : other, call, NULL, reply));
    return reply->body || is_own_first ? DONE : post(p, m, call, NULL, reply);
}

/* A token goes into a header, and what a member says is not trusted. */
static bool is_fit_for_header(const char *token)
{
    for (const char *at = token; at && *at; at++)
        if (*at <= ' ' || *at > '~')
            return false;
    return !is_empty(token);
}

struct outcome etcd_call_for(struct pass *p, const struct member *m, const char *path,
                             json_t *request, millis timeout, struct etcd_reply *reply)
{
    struct call call = { path, keep(request), timeout };
    TRY(post(p, m, call, NULL, reply));
    if (!contains(reply->error, "user name is empty") &&
        !contains(reply->error, "permission denied") &&
        !contains(reply->error, "user name not found"))
        return DONE;

    struct etcd_reply login;
    TRY(log_in(p, m, &login));
    const char *token = string_at(login.body, "token");
    if (is_fit_for_header(token)) {
        TRY(post(p, m, call, token, reply));
        reply->access = contains(reply->error, "permission denied") ? ACCESS_NO_ROLE : ACCESS_TOKEN;
    } else if (contains(login.error, "authentication failed")) {
        reply->access = ACCESS_NO_USER;
    } else if (login.error && !contains(login.error, "not enabled")) {
        *reply = login;
    }
    return DONE;
}

struct outcome etcd_call(struct pass *p, const struct member *m, const char *path, json_t *request,
                         struct etcd_reply *reply)
{
    return etcd_call_for(p, m, path, request, usual_timeout(path), reply);
}

struct outcome etcd_call_as_client(struct pass *p, const struct member *m, const char *path,
                                   json_t *request, struct etcd_reply *reply)
{
    struct call call = { path, keep(request), LONGEST_SHORT_CALL, .as_client = true };
    return post(p, m, call, NULL, reply);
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
