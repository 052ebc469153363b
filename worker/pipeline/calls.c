/* Questions to the API server and the database, remembered by round (see tenant.h). */
#include <utlist.h>

#include "drover/http.h"
#include "drover/scan.h"
#include "worker/ops/ops.h"
#include "worker/steps/certificates.h"

#define DEFAULT_REPLY_LIMIT (256 << 10)

bool round_has_pending(const struct round *round)
{
    struct answer *answer;
    LL_SEARCH_SCALAR(round->answers, answer, pending, true);
    return answer;
}

static bool pod_still_runs(const struct tenant *tenant, uint64_t uid)
{
    each_child(child, tenant)
        if (child->kind == KIND_POD && uid_hash(child->uid) == uid)
            return child->pod.running && !child->deleting_since_unix;
    return false;
}

/* A pod that has gone with its node closes no connection, and the timeout may be hours away. */
static void give_up_orphaned_calls(const struct tenant *tenant, struct round *round, millis now)
{
    struct answer *answer;
    LL_FOREACH(round->answers, answer) {
        if (!answer->pending || !answer->pod || pod_still_runs(tenant, answer->pod))
            continue;
        answer->pending = false;
        answer->failure = xstrdup("its pod has stopped");
        answer->body = xstrdup("");
        answer->errors = xstrdup("");
        round->expires_at = now + ROUND_PAUSE;
    }
}

void pass_expire_rounds(struct pass *p)
{
    struct round *round, *next;
    LL_FOREACH(p->tenant->rounds, round)
        give_up_orphaned_calls(p->tenant, round, p->now.boot);
    LL_FOREACH_SAFE(p->tenant->rounds, round, next)
        if (p->now.boot >= round->expires_at && !round_has_pending(round))
            tenant_drop_round(p->tenant, round);
}

void pass_drop_unused_rounds(struct pass *p)
{
    struct round *round, *next;
    LL_FOREACH_SAFE(p->tenant->rounds, round, next)
        if (!round->is_reference && round->used_in_pass != p->tenant->passes &&
            !round_has_pending(round))
            tenant_drop_round(p->tenant, round);
}

void pass_enter(struct pass *p, const char *step, uint64_t scope)
{
    p->step = step;
    p->scope = hash_text(scope, step);
    p->round = NULL;
    p->asking = false;
    p->pause = ROUND_PAUSE;
}

enum verdict pass_leave(struct pass *p, enum verdict verdict)
{
    struct round *round = TAKE(p->round);
    if (!round || p->asking)
        return verdict;
    if (!round->complete)
        round->expires_at = p->now.boot + MAX(p->pause, verdict == STEP_FAILED ? 15 * SECONDS : 0);
    round->complete = true;
    if (verdict != STEP_DONE)
        pass_wake_at(p, round->expires_at);
    return verdict;
}

enum verdict pass_await_calls(struct pass *p)
{
    struct round *round;
    LL_SEARCH_SCALAR(p->tenant->rounds, round, scope, p->scope);
    return round && round_has_pending(round) ? pass_await_reply(p, "asking the database")
                                             : STEP_DONE;
}

static struct round *open_round(struct tenant *tenant, uint64_t scope)
{
    struct round *round;
    LL_SEARCH_SCALAR(tenant->rounds, round, scope, scope);
    if (!round) {
        round = xmalloc(sizeof(*round));
        *round = (struct round){ .scope = scope, .number = ++tenant->rounds_begun };
        LL_PREPEND(tenant->rounds, round);
    }
    round->used_in_pass = tenant->passes;
    return round;
}

millis pass_round_began(struct pass *p)
{
    struct round *round = open_round(p->tenant, p->scope);
    if (!round->began_unix)
        round->began_unix = p->now.unix_time;
    return round->began_unix;
}

/* Finds the round's answer under `key`. If it has none yet, returns the request to fill in. */
static struct request *ask(struct pass *p, struct round *round, uint64_t key,
                           const struct answer **found)
{
    struct answer *answer;
    LL_SEARCH_SCALAR(round->answers, answer, key, key);
    if (answer) {
        *found = answer;
        return NULL;
    }
    *found = answer = xcalloc(1, sizeof(*answer));
    answer->key = key;
    answer->pending = true;
    LL_PREPEND(round->answers, answer);
    round->complete = false;

    struct request *request = pass_request(p, PURPOSE_CALL, KIND_COUNT, NULL);
    request->intent->round = round->number;
    request->intent->key = key;
    return request;
}

static struct request *ask_in_scope(struct pass *p, uint64_t key, const struct answer **found)
{
    p->round = open_round(p->tenant, p->scope);
    return ask(p, p->round, key, found);
}

static enum verdict await(struct pass *p, const struct answer *answer, const char *whom)
{
    return answer->pending ? pass_await_reply(p, "asking %s", whom) : STEP_DONE;
}

static uint64_t hash_strings(uint64_t hash, const char *const *strings)
{
    for (; strings && *strings; strings++)
        hash = hash_text(hash, *strings);
    return hash;
}

static char **copy_strings(const char *const *strings)
{
    size_t count = 0;
    while (strings && strings[count])
        count++;
    char **copies = xcalloc(count + 1, sizeof(char *));
    for (size_t i = 0; i < count; i++)
        copies[i] = xstrdup(strings[i]);
    return copies;
}

/* Done with *answer set: the member is not to be called, and that is the answer. */
static enum verdict check_callable(struct pass *p, const struct member *member,
                                   const struct answer **answer)
{
    static const struct answer unreachable = {
        .failure = (char *)"its pod is not running",
        .body = (char *)"",
        .errors = (char *)"",
    };
    *answer = member_is_reachable(member) ? NULL : &unreachable;
    if (p->paused && !p->observing)
        return pass_wait(p, REASON_PAUSED, "spec.paused is set, so the database stays as it is");
    return STEP_DONE;
}

static enum verdict announce(struct pass *p, const struct member *member, millis timeout)
{
    return timeout > LONGEST_SHORT_CALL && !p->observing ? journal_long_call(p, member) : STEP_DONE;
}

static enum verdict await_member(struct pass *p, const struct member *member, millis timeout,
                                 const struct answer *answer)
{
    if (timeout <= LONGEST_SHORT_CALL || !answer->pending)
        return await(p, answer, member->name);
    struct answer *awaited = (struct answer *)answer;
    if (!awaited->pod) {
        awaited->pod = uid_hash(member->pod->uid);
        awaited->long_from = p->now.boot + LONGEST_SHORT_CALL;
    }
    if (p->now.boot < awaited->long_from) {
        pass_wake_at(p, awaited->long_from);
        return await(p, answer, member->name);
    }
    p->asking = true; /* but status must no longer wait for the answer */
    return pass_wait(p, "Progressing", "%s is at work on %s", member->name, p->step);
}

enum verdict pass_http(struct pass *p, const struct member *member, const struct http_call *call,
                       const struct answer **answer)
{
    TRY(check_callable(p, member, answer));
    if (*answer)
        return STEP_DONE;
    TRY(announce(p, member, call->timeout));
    struct credentials credentials = { 0 };
    if (!call->plain && p->cluster->tls != TLS_DISABLED)
        TRY(read_credentials(p, p->cluster->engine->probe_certificate, &credentials));
    if (call->certificate)
        credentials = (struct credentials){ call->ca ? call->ca : credentials.ca, call->certificate,
                                            call->key };

    uint64_t key = hash_text(hash_number(uid_hash(member->pod->uid), call->port), call->path);
    key = hash_number(key, call->plain);
    key = hash_strings(hash_text(hash_text(key, call->method), call->body), call->headers);
    struct request *request = ask_in_scope(p, key, answer);
    if (request) {
        request->type = REQUEST_HTTP;
        request->timeout = call->timeout ? call->timeout : 3 * SECONDS;
        request->reply_limit = call->reply_limit ? call->reply_limit : DEFAULT_REPLY_LIMIT;
        request->method = call->method ? call->method : call->body ? "POST" : "GET";
        request->content_type = call->grpc ? HTTP_GRPC : call->body ? "application/json" : NULL;
        request->path = xstrdup(call->path);
        request->body = xstrdup(call->body);
        request->http.address = xstrdup(member->pod->pod.ip);
        request->http.host = xstrdup(member_host(member));
        request->http.port = call->port;
        request->http.rpc = call->rpc;
        request->http.is_probe = p->observing;
        request->http.ca = xstrdup(credentials.ca);
        request->http.certificate = xstrdup(credentials.certificate);
        request->http.key = xstrdup(credentials.key);
        request->http.headers = copy_strings(call->headers);
    }
    return await_member(p, member, call->timeout, *answer);
}

enum verdict pass_exec(struct pass *p, const struct member *member, const struct exec_call *call,
                       const struct answer **answer)
{
    TRY(check_callable(p, member, answer));
    if (*answer)
        return STEP_DONE;
    TRY(announce(p, member, call->timeout));
    uint64_t key = hash_strings(hash_text(uid_hash(member->pod->uid), call->input), call->argv);
    struct request *request = ask_in_scope(p, key, answer);
    if (request) {
        request->type = REQUEST_EXEC;
        request->timeout = call->timeout ? call->timeout : LONGEST_SHORT_CALL;
        request->reply_limit = call->reply_limit ? call->reply_limit : DEFAULT_REPLY_LIMIT;
        request->body = xstrdup(call->input);
        request->exec.pod = xstrdup(member->name);
        request->exec.container = xstrdup(p->cluster->engine->name);
        request->exec.argv = copy_strings(call->argv);
    }
    return await_member(p, member, call->timeout, *answer);
}

enum verdict pass_get(struct pass *p, const char *api_path, const struct answer **answer)
{
    struct request *request = ask_in_scope(p, hash_text(HASH_START, api_path), answer);
    if (request)
        request->path = xstrdup(api_path);
    return await(p, *answer, "the API server");
}

enum verdict pass_try_create(struct pass *p, enum kind kind, const json_t *object,
                             const struct answer **answer)
{
    TRY(pass_may_write(p, kind, string_at(object, "metadata", "name")));
    struct request *request = ask_in_scope(p, json_digest(object), answer);
    if (request) {
        request->method = "POST";
        request->content_type = "application/json";
        request->path = format("%s?dryRun=All&fieldValidation=Strict", child_path(p, kind, NULL));
        request->body = json_text(object);
    }
    return await(p, *answer, "the API server");
}

const json_t *answer_json(struct pass *p, const struct answer *answer)
{
    return answer->failure ? NULL : keep(p->cluster, json_parse(span_of(answer->body), NULL));
}

const char *answer_summary(struct pass *p, const struct answer *answer)
{
    if (answer->failure)
        return answer->failure;
    const char *text = string_at(answer_json(p, answer), "message");
    if (!text)
        text = is_empty(answer->errors) ? answer->body : answer->errors;
    text += strspn(text, " \r\n");
    return textf(p->cluster, "%.*s (code %d)", (int)MIN(strcspn(text, "\r\n"), 300), text,
                 answer->status);
}

enum verdict require_latest_spec(struct pass *p)
{
    const struct answer *answer;
    TRY(pass_get(p, document_path(p, p->tenant->resource), &answer));
    struct span metadata = scan_at(span_of(answer->body), "metadata");
    if (scan_is(scan_at(metadata, "uid"), p->cluster->uid) &&
        scan_integer(scan_at(metadata, "generation")) == p->cluster->generation)
        return STEP_DONE;
    return pass_wait(p, "Progressing", "a newer spec is on its way");
}

uint64_t reference_scope(enum kind kind, const char *name)
{
    return hash_text(hash_number(HASH_START, kind), name);
}

enum verdict pass_reference(struct pass *p, enum kind kind, const char *name, const json_t **data)
{
    if (p->preview) {
        *data = keep(p->cluster, json_object());
        return STEP_DONE;
    }
    struct round *round = open_round(p->tenant, reference_scope(kind, name));
    round->is_reference = true;
    const struct answer *answer;
    struct request *request = ask(p, round, 0, &answer);
    if (request)
        request->path = xstrdup(child_path(p, kind, name));
    TRY(await(p, answer, "the API server"));

    if (round->expires_at != NEVER) {
        pass_wake_at(p, round->expires_at);
        return pass_wait(p, "APIError", "cannot read %s %s: %s", kinds[kind].name, name,
                         answer_summary(p, answer));
    }
    *data = answer->status == 404 ? NULL : answer_json(p, answer);
    if (!*data && answer->status != 404)
        *data = keep(p->cluster, json_object());
    return STEP_DONE;
}

enum verdict pass_secret_key(struct pass *p, const char *name, const char *key, const char **value)
{
    const json_t *data = NULL;
    TRY(pass_reference(p, KIND_SECRET, name, &data));
    if (p->preview) {
        *value = textf(p->cluster, "<%s of Secret %s>", key, name);
        return STEP_DONE;
    }
    if (!data)
        return pass_wait(p, "MissingReference", "Secret %s does not exist", name);
    struct buffer decoded = { 0 };
    if (is_empty(string_at(data, key)) || !base64_decode(span_of(string_at(data, key)), &decoded))
        return pass_wait(p, "MissingReference", "Secret %s has no key %s", name, key);
    *value = keep_text(p->cluster, buffer_take(&decoded));
    return STEP_DONE;
}
