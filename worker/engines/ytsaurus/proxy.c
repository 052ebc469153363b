/* Commands of the HTTP API, sent to a proxy with the admin token. */
#include "worker/engines/ytsaurus/ytsaurus.h"

#define REPLY_LIMIT (4 << 20) /* the list of some thousand nodes */

/* The outer messages say what was tried, and the innermost why it failed. */
static const char *describe_error(const struct answer *answer)
{
    const json_t *error = answer_json(answer), *inner;
    while ((inner = json_array_get(json_at(error, "inner_errors"), 0)))
        error = inner;
    const char *message = string_at(error, "message");
    return message ? textf("%.300s", message) : answer_summary(answer);
}

struct yt_reply yt_parse_reply(const struct answer *answer)
{
    if (answer->status == 401)
        return (struct yt_reply){ .error = "the admin token is refused; if the masters have lost "
                                           "their disks, restore them, since Drover never "
                                           "initialises a cluster twice" };
    /* A 202 may still end in an error, in a trailer, so only 200 counts. */
    if (answer->failure || answer->status != 200)
        return (struct yt_reply){ .error = describe_error(answer) };
    return (struct yt_reply){ .value = json_at(answer_json(answer), "value") };
}

static struct outcome send(struct pass *p, const char *command, json_t *parameters,
                           const char *input, struct yt_reply *reply)
{
    const struct cluster *cluster = cluster_of(p);
    const struct member *proxy = reachable_member(cluster, &yt_http_proxy);
    const char *encoded = keep_text(json_text(keep(parameters)));
    *reply = (struct yt_reply){ .error = "no HTTP proxy is running" };
    if (!proxy)
        return DONE;

    bool reads = is_listed((const char *const[]){ "get", "list", "exists", NULL }, command);
    const char *headers[] = {
        textf("Authorization: OAuth %s", identity_value(p, YT_TOKEN_KEY)),
        textf("X-YT-Parameters: %s", encoded),
        "Accept: application/json",
        NULL,
    };
    struct http_call call = {
        .method = reads   ? "GET"
                  : input ? "PUT"
                          : "POST",
        .port = YT_CLIENT_PORT,
        .path = textf("/api/v4/%s", command),
        .body = reads   ? NULL
                : input ? input
                        : "{}",
        .headers = headers,
        .reply_limit = REPLY_LIMIT,
        .timeout = reads ? 0 : 8 * SECONDS,
    };
    const struct answer *answer;
    TRY(pass_http(p, proxy, &call, &answer));
    *reply = yt_parse_reply(answer);
    if (reads && !reply->error && !reply->value)
        reply->error = "the reply has no value";
    if (equal(command, "list") && !reply->error && !json_is_array(reply->value))
        *reply = (struct yt_reply){ .error = "the list is incomplete" };
    return DONE;
}

struct outcome yt_try(struct pass *p, const char *command, json_t *parameters,
                      struct yt_reply *reply)
{
    return send(p, command, parameters, NULL, reply);
}

static struct outcome insist(struct pass *p, const char *command, json_t *parameters,
                             const char *input, const json_t **value)
{
    const char *path = string_at(parameters, "path");
    struct yt_reply reply;
    TRY(send(p, command, parameters, input, &reply));
    if (reply.error)
        return waiting(REASON_COMMAND_FAILED, "%s%s%s: %s", command, path ? " " : "",
                       path ? path : "", reply.error);
    if (value)
        *value = reply.value;
    return DONE;
}

struct outcome yt_call(struct pass *p, const char *command, json_t *parameters,
                       const json_t **value)
{
    return insist(p, command, parameters, NULL, value);
}

struct outcome yt_list(struct pass *p, const char *path, json_t *attributes, const json_t **list)
{
    return yt_call(p, "list", json_make("{path: %s, attributes: %p}", path, attributes), list);
}

struct outcome yt_set_flag(struct pass *p, const char *path, bool value)
{
    return insist(p, "set", json_make("{path: %s}", path), value ? "true" : "false", NULL);
}

const char *yt_item_name(const json_t *item)
{
    const char *name = json_is_string(item) ? json_string_value(item) : string_at(item, "$value");
    return name ? name : "";
}

const json_t *yt_attributes_of(const json_t *list, const char *name)
{
    each_element(item, list)
        if (equal(yt_item_name(item), name))
            return json_at(item, "$attributes") ? json_at(item, "$attributes") : json_null();
    return NULL;
}
