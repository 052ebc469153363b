/* Calls to etcd's JSON gateway. */
#include "worker/engines/etcd/etcd.h"

enum verdict etcd_call(struct pass *p, const struct member *m, const char *path, json_t *request,
                       struct etcd_reply *reply)
{
    /* Without this header a read without a leader hangs for seconds instead of failing. */
    static const char *const fail_fast[] = { "Grpc-Metadata-hasleader: true", NULL };
    struct http_call call = {
        .port = ETCD_CLIENT_PORT,
        .path = textf(p->cluster, "/v3/%s", path),
        .body = keep_text(p->cluster, json_text(keep(p->cluster, request))),
        .headers = equal(path, "kv/range") ? fail_fast : NULL,
        .reply_limit = 64 << 10,
        .timeout = equal(path, "maintenance/status") || equal(path, "kv/range") ? 0 : 8 * SECONDS,
    };
    const struct answer *answer;
    *reply = (struct etcd_reply){ 0 };
    TRY(pass_http(p, m, &call, &answer));
    const json_t *body = answer->status == 200 ? answer_json(p, answer) : NULL;
    *reply = (struct etcd_reply){
        .body = json_is_object(body) ? body : NULL,
        .status = answer->failure ? 0 : answer->status,
        .error = json_is_object(body) ? NULL : answer_summary(p, answer),
    };
    return STEP_DONE;
}

const char *etcd_id_for_people(struct pass *p, const char *decimal)
{
    return decimal ? textf(p->cluster, "%llx", strtoull(decimal, NULL, 10)) : NULL;
}

const char *etcd_id_for_wire(struct pass *p, const char *hexadecimal)
{
    return hexadecimal ? textf(p->cluster, "%llu", strtoull(hexadecimal, NULL, 16)) : NULL;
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
    each_member(m, component_of(p->cluster, &etcd_member))
        if (m != except && health_says(&p->health, m, "healthy") &&
            (!contact || health_says(&p->health, m, "leader")))
            contact = m;
    return contact;
}
