/*
 * A daemon that does what lines of JSON on standard input say, such as
 * {"do": "list", "id": 1, "path": "/api/v1/pods"}, and prints a line of JSON for each callback.
 */
#include <stdio.h>
#include <unistd.h>
#include <utlist.h>

#include "common/kube/config.h"
#include "common/kube/reply.h"
#include "drover/daemon.h"
#include "drover/loop.h"
#include "drover/scan.h"

struct job {
    json_t *order;
    int seen;
    struct kube_reader *list;
    struct kube_reader *watch;
    struct kube_reader *reflector;
    struct kube_exec *exec;
    struct job *next;
};

struct probe {
    struct kube_config *config;
    struct kube_client *client;
    struct kube_recorder *recorder;
    struct poller *input;
    struct splitter lines;
    struct job *jobs;
};

static bool slow_to_stop;

static void cancel(struct job *job)
{
    kube_reader_free(TAKE(job->list));
    kube_reader_free(TAKE(job->watch));
    kube_reader_free(TAKE(job->reflector));
    kube_exec_cancel(TAKE(job->exec));
}

/* Steals `fields`. An order's "cancel_at" cancels the job from inside its nth callback. */
static void say(struct job *job, const char *what, json_t *fields)
{
    json_auto_t *line = fields ? fields : json_object();
    json_put(line, json_share(json_at(job->order, "id")), "id");
    json_put(line, json_string(what), "what");
    auto_free char *text = json_text(line);
    puts(text);
    fflush(stdout);
    if (++job->seen == integer_at(job->order, "cancel_at"))
        cancel(job);
}

static json_t *outcome_name(enum http_outcome outcome)
{
    static const char *const names[] = { "answered",  "no-connection", "tls-failed",
                                         "timed-out", "too-large",     "broken" };
    return json_string(names[outcome]);
}

static void on_reply(void *job, const struct http_reply *reply)
{
    struct kube_status status = kube_status_of(reply);
    say(job, "reply",
        json_make("{outcome: %p, status: %d, sent: %p, body: %s, reason: %s, message: %s}",
                  outcome_name(reply->outcome), reply->status, json_boolean(reply->sent),
                  reply->body.data, status.reason, status.message));
}

static json_t *describe(struct span object)
{
    auto_free char *name = scan_string(scan_at(object, "metadata", "name"));
    json_auto_t *whole = json_parse(object, NULL);
    return json_make("{name: %s, parses: %p, has_data: %p}", name, json_boolean(whole),
                     json_boolean(json_at(whole, "data")));
}

static void on_item(void *job, struct span object)
{
    say(job, "item", describe(object));
}

static void on_event(void *job, const struct kube_event *event)
{
    static const char *const types[] = { "added", "modified", "deleted", "bookmark" };
    say(job, types[event->type], describe(event->object));
}

static void on_begin(void *job)
{
    say(job, "begin", NULL);
}

static void on_synced(void *job, const char *version)
{
    say(job, "synced", NULL);
}

static void on_listed(void *data, const char *version)
{
    struct job *job = data;
    job->list = NULL;
    say(job, "done", json_make("{version: %s}", version));
}

static void on_expired(void *data)
{
    struct job *job = data;
    job->watch = NULL;
    say(job, "expired", NULL);
}

static void on_trouble(void *job, const struct kube_status *cause)
{
    say(job, cause ? "trouble" : "recovered", cause ? json_make("{code: %d}", cause->code) : NULL);
}

static void on_executed(void *data, const struct kube_exec_result *result)
{
    struct job *job = data;
    job->exec = NULL;
    say(job, "exited",
        json_make("{outcome: %p, code: %d, out: %s, err: %s, error: %s}",
                  outcome_name(result->outcome), result->exit_code, result->out.data,
                  result->err.data, result->error));
}

static void request(struct probe *probe, struct job *job, const json_t *order)
{
    auto_free char *body = json_at(order, "body") ? json_text(json_at(order, "body")) : NULL;
    struct kube_request request = { .method = string_at(order, "method"),
                                    .path = string_at(order, "path"),
                                    .body = span_of(body),
                                    .timeout = integer_at(order, "timeout") };
    kube_request(probe->client, &request, on_reply, job);
    usleep(1000 * integer_at(order, "then_freeze"));
}

static void read_objects(struct probe *probe, struct job *job, const json_t *order)
{
    static const struct kube_handler list = { on_begin, on_item, on_listed, .trouble = on_trouble };
    static const struct kube_handler watch = { .event = on_event, on_trouble, on_expired };
    static const struct kube_handler reflector = { on_begin, on_item, on_synced, on_event,
                                                   on_trouble };
    const char *verb = string_at(order, "do"), *version = string_at(order, "version");
    struct kube_query query = { string_at(order, "path"), string_at(order, "labels"),
                                string_at(order, "fields"), true_at(order, "metadata_only"),
                                (int)integer_at(order, "page") };
    if (equal(verb, "list"))
        job->list = kube_list(probe->client, &query, &list, job);
    else if (equal(verb, "watch"))
        job->watch = kube_watch(probe->client, &query, version, &watch, job);
    else
        job->reflector = kube_reflector_new(probe->client, &query, &reflector, job);
}

static void execute(struct probe *probe, struct job *job, const json_t *order)
{
    auto_free const char **argv =
        xcalloc(json_array_size(json_at(order, "argv")) + 1, sizeof(*argv));
    each_element(word, json_at(order, "argv"))
        argv[word_index] = json_string_value(word);
    struct kube_exec_request request = { .namespace = string_at(order, "namespace"),
                                         .pod = string_at(order, "pod"),
                                         .container = string_at(order, "container"),
                                         .argv = argv,
                                         .input = span_of(string_at(order, "input")),
                                         .timeout = integer_at(order, "timeout"),
                                         .output_limit = integer_at(order, "limit") };
    job->exec = kube_exec(probe->client, &request, on_executed, job);
}

static void record(struct probe *probe, struct job *job, const json_t *order)
{
    struct kube_note note = { .api_version = "v1",
                              .kind = "ConfigMap",
                              .namespace = string_at(order, "namespace"),
                              .name = string_at(order, "name"),
                              .warning = true,
                              .reason = "Probed",
                              .action = "Probe",
                              .text = string_at(order, "text"),
                              .tag = true_at(order, "withdraw") };
    kube_record(probe->recorder, &note);
    kube_recorder_withdraw(probe->recorder, true);
}

static void shorten(millis *patience, const json_t *order, const char *key)
{
    if (json_at(order, key))
        *patience = integer_at(order, key);
}

static void hurry(struct probe *probe, struct job *job, const json_t *order)
{
    shorten(&probe->config->patience.watch_quiet, order, "watch_quiet");
    shorten(&probe->config->patience.ping, order, "ping");
    shorten(&probe->config->patience.watch_silence, order, "watch_silence");
    shorten(&probe->config->patience.reread, order, "reread");
}

static void tell_state(struct probe *probe, struct job *job, const json_t *order)
{
    say(job, "state",
        json_make("{reachable: %p, outages: %ld, namespace: %s}",
                  json_boolean(kube_reachable(probe->client)), (long)kube_outages(probe->client),
                  kube_config_namespace(probe->config)));
}

static void obey(struct probe *probe, struct span line)
{
    static const struct {
        const char *name;
        void (*run)(struct probe *, struct job *, const json_t *);
    } verbs[] = {
        { "request", request },      { "list", read_objects }, { "watch", read_objects },
        { "reflect", read_objects }, { "exec", execute },      { "record", record },
        { "hurry", hurry },          { "state", tell_state },
    };
    struct job *job = xcalloc(1, sizeof(*job));
    job->order = json_parse(line, NULL);
    LL_PREPEND(probe->jobs, job);
    for (size_t i = 0; i < ARRAY_LEN(verbs); i++) {
        if (equal(verbs[i].name, string_at(job->order, "do"))) {
            verbs[i].run(probe, job, job->order);
            return;
        }
    }
    daemon_fail("an unknown order");
}

static void on_input(void *data, int events)
{
    struct probe *probe = data;
    char chunk[65536];
    ssize_t count = read(STDIN_FILENO, chunk, sizeof(chunk));
    if (count == 0)
        daemon_stopped();
    struct span input = { chunk, MAX(count, 0) }, line;
    while (split_line(&probe->lines, &input, &line) == SPLIT_PIECE)
        obey(probe, line);
}

static void *start(const struct daemon *daemon, struct error *error)
{
    struct probe *probe = xmalloc(sizeof(*probe));
    *probe = (struct probe){ .config = daemon->config,
                             .client = kube_client_new(daemon->config),
                             .input = poller_new(STDIN_FILENO, POLLER_READ, on_input, probe),
                             .lines.limit = KUBE_OBJECT_LIMIT };
    probe->recorder = kube_recorder_new(probe->client, "drover.dev/probe", daemon->identity);
    return probe;
}

static const char *not_ready(void *data)
{
    const struct probe *probe = data;
    return kube_reachable(probe->client) ? NULL : "the API server has not answered";
}

static void stop(void *probe)
{
    if (!slow_to_stop)
        daemon_stopped();
}

static void destroy(void *data)
{
    struct probe *probe = data;
    struct job *job, *next;
    LL_FOREACH_SAFE(probe->jobs, job, next) {
        cancel(job);
        json_decref(job->order);
        free(job);
    }
    splitter_clear(&probe->lines);
    poller_free(probe->input);
    kube_recorder_free(probe->recorder);
    kube_client_free(probe->client);
    free(probe);
}

int main(int argc, char **argv)
{
    static const struct flag flags[] = {
        { "slow-to-stop", 0, NULL, "never report having stopped", .boolean = &slow_to_stop },
        { 0 },
    };
    static const struct daemon_program program = {
        "kube-probe", "Drives the Kubernetes client, for tests.", flags, start, not_ready, stop,
        destroy
    };
    return daemon_main(&program, argc, argv);
}
