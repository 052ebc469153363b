#include "cli/api.h"

#include "drover/encoding.h"
#include "drover/loop.h"
#include "drover/scan.h"

#define COALESCE ((millis)100)
#define TICK SECONDS

const struct api_kind CLUSTERS = { "drover.dev/v1", "DroverCluster", "droverclusters" };
const struct api_kind OPERATIONS = { "drover.dev/v1", "DroverOperation", "droveroperations" };
const struct api_kind ROLLOUTS = { "drover.dev/v1", "DroverRollout", "droverrollouts" };
const struct api_kind NAMESPACES = { "v1", "Namespace", "namespaces" };

static char *path_of(const struct target *target, const char *name)
{
    const char *version = target->resource->api_version;
    struct buffer path = { 0 };
    buffer_printf(&path, "/%s/%s", contains(version, "/") ? "apis" : "api", version);
    auto_free char *namespace = target->namespace ? url_escape(target->namespace) : NULL;
    auto_free char *escaped = name ? url_escape(name) : NULL;
    if (namespace)
        buffer_printf(&path, "/namespaces/%s", namespace);
    buffer_printf(&path, "/%s", target->resource->plural);
    if (escaped)
        buffer_printf(&path, "/%s", escaped);
    return buffer_take(&path);
}

/* A name goes into paths and field selectors, where "", ".." or "a,b" would mean something else. */
static bool check_name(const char *what, const char *name, struct error *error)
{
    if (!name || (*name && *name != '.' && !strpbrk(name, "/%,=!\\ ")))
        return true;
    return error_set(error, "\"%s\" is not the name of a %s", name, what);
}

static bool prepare(struct invocation *call, const struct target *target, struct error *error)
{
    return check_name("namespace", target->namespace, error) &&
           check_name(target->resource->kind, target->name, error) && command_open(call, error);
}

static bool explain_missing_kind(const struct target *target, struct error *error)
{
    return error_set(error,
                     "this Kubernetes has no kind %s; install the CRDs: drover crds | kubectl "
                     "apply --server-side -f -",
                     target->resource->kind);
}

static json_t *request(struct invocation *call, const struct target *target,
                       struct kube_request how, const json_t *content, struct error *error)
{
    if (!prepare(call, target, error))
        return NULL;
    auto_free char *path = path_of(target, equal(how.method, "POST") ? NULL : target->name);
    auto_free char *body = content ? json_text(content) : NULL;
    how.path = path;
    how.body = span_of(body);
    auto_buffer reply = { 0 };
    int status = kube_request_wait(call->client, &how, &reply, error);
    if (status / 100 == 2) {
        auto_free char *text = scan_without_managed_fields(buffer_span(&reply));
        return json_parse(span_of(text), error);
    }
    struct span missing = scan_at(buffer_span(&reply), "details", "name");
    if (status == 404 && !missing.data)
        explain_missing_kind(target, error);
    else if (status == 404 && target->name && scan_is(missing, target->name))
        error_set(error, "no %s \"%s\"%s%s", target->resource->kind, target->name,
                  target->namespace ? " in namespace " : "",
                  target->namespace ? target->namespace : "");
    return NULL;
}

json_t *api_get(struct invocation *call, const struct target *target, struct error *error)
{
    return request(call, target, (struct kube_request){ 0 }, NULL, error);
}

json_t *api_create(struct invocation *call, const struct target *target, const json_t *object,
                   struct error *error)
{
    return request(call, target, (struct kube_request){ .method = "POST" }, object, error);
}

json_t *api_patch(struct invocation *call, const struct target *target, const json_t *patch,
                  struct error *error)
{
    const struct kube_request how = { .method = "PATCH", .content_type = KUBE_MERGE_PATCH };
    return request(call, target, how, patch, error);
}

int api_try(struct invocation *call, const struct target *target, const json_t *object,
            struct error *error)
{
    if (!prepare(call, target, error))
        return 0;
    auto_free char *place = path_of(target, target->name);
    auto_free char *path = format("%s?dryRun=All", place);
    /* A patch needs no resourceVersion, which a worker may change at any moment. */
    json_auto_t *patch =
        json_make("[{op: add, path: /spec, value: %p}]", json_share(json_at(object, "spec")));
    auto_free char *body = json_text(target->name ? patch : object);
    const struct kube_request how = { target->name ? "PATCH" : "POST", path,
                                      target->name ? KUBE_JSON_PATCH : NULL,
                                      .body = span_of(body) };
    return kube_request_wait(call->client, &how, NULL, error);
}

/* A copy of one collection, kept by a list or by a reflector. */
struct mirror {
    const struct target *target;
    struct invocation *call;
    json_t *objects, *incoming; /* by "namespace name"; `objects` is NULL until listed */
    struct kube_reader *reflector;
    struct timer *redraw;
    struct error *error;
    bool failed, troubled;
};

static char *key_of(struct span object)
{
    struct span metadata = scan_at(object, "metadata");
    auto_free char *namespace = scan_string(scan_at(metadata, "namespace"));
    auto_free char *name = scan_string(scan_at(metadata, "name"));
    return format("%s %s", namespace ? namespace : "", name ? name : "");
}

static void store(const struct mirror *mirror, json_t *objects, struct span text)
{
    auto_free char *key = key_of(text);
    auto_free char *lean = scan_without_managed_fields(text);
    struct error error;
    json_t *object = json_parse(span_of(lean), &error);
    if (!object)
        command_fail("left out %s %s: %s", mirror->target->resource->kind, key, error.text);
    else if (mirror->target->trim)
        mirror->target->trim(object);
    json_put(objects, object, key);
}

static void redraw_soon(const struct mirror *mirror, millis delay)
{
    timer_start_at(mirror->redraw, MIN(timer_deadline(mirror->redraw), clock_now() + delay));
}

static void on_begin(void *data)
{
    struct mirror *mirror = data;
    json_decref(mirror->incoming);
    mirror->incoming = json_object();
}

static void on_item(void *data, struct span object)
{
    struct mirror *mirror = data;
    store(mirror, mirror->incoming, object);
}

static void on_listed(void *data, const char *version)
{
    struct mirror *mirror = data;
    json_decref(mirror->objects);
    mirror->objects = TAKE(mirror->incoming);
    redraw_soon(mirror, 0);
}

static void on_event(void *data, const struct kube_event *event)
{
    struct mirror *mirror = data;
    auto_free char *key = key_of(event->object);
    if (event->type == KUBE_DELETED)
        json_object_del(mirror->objects, key);
    else
        store(mirror, mirror->objects, event->object);
    redraw_soon(mirror, COALESCE);
}

static void on_trouble(void *data, const struct kube_status *cause)
{
    struct mirror *mirror = data;
    if (cause && (!mirror->objects || cause->code == 403)) {
        if (cause->code == 404)
            explain_missing_kind(mirror->target, mirror->error);
        else
            error_set(mirror->error, "%s", cause->message);
        if (!cause->code)
            error_wrap(mirror->error, "%s", kube_config_server(mirror->call->config));
        mirror->failed = true;
        redraw_soon(mirror, 0);
    } else if (cause && !mirror->troubled) {
        command_fail("what is shown may be stale; retrying: %s", cause->message);
    }
    mirror->troubled = cause != NULL;
}

static const struct kube_handler handler = { on_begin, on_item, on_listed, on_event, on_trouble };

static json_t *sorted(const json_t *objects)
{
    auto_free const char **keys = json_sorted_keys(objects, strverscmp);
    json_t *list = json_array();
    for (const char **key = keys; *key; key++)
        json_array_append(list, json_at(objects, *key));
    return list;
}

#define MOST_TARGETS 4

struct watch {
    struct mirror mirrors[MOST_TARGETS];
    size_t count;
    struct timer *redraw;
};

static void watch_free(struct watch *watch)
{
    for (size_t i = 0; i < watch->count; i++) {
        kube_reader_free(watch->mirrors[i].reflector);
        json_decref(watch->mirrors[i].objects);
        json_decref(watch->mirrors[i].incoming);
    }
    timer_free(watch->redraw);
}

static struct kube_query query_for(const struct target *target)
{
    return (struct kube_query){ path_of(target, NULL), target->selector,
                                target->name ? format("metadata.name=%s", target->name) : NULL };
}

static void query_free(struct kube_query *query)
{
    free((char *)query->path);
    free((char *)query->field_selector);
}

static void start_mirror(struct mirror *mirror)
{

    CLEANUP(query_free) struct kube_query query = query_for(mirror->target);
    mirror->reflector = kube_reflector_new(mirror->call->client, &query, &handler, mirror);
}

static bool report_change(const struct watch *watch, api_watch_fn *on_change, void *data)
{
    json_auto_t *owner = json_array();
    const json_t *lists[MOST_TARGETS];
    for (size_t i = 0; i < watch->count; i++) {
        if (!watch->mirrors[i].objects)
            return true;
        json_array_append_new(owner, sorted(watch->mirrors[i].objects));
        lists[i] = json_array_get(owner, i);
    }
    return on_change(data, lists);
}

static void wake(void *data)
{
    loop_stop();
}

bool api_watch(struct invocation *call, const struct target *targets, size_t count, millis timeout,
               api_watch_fn *on_change, void *data, struct error *error)
{
    assert(count && count <= MOST_TARGETS);
    for (size_t i = 0; i < count; i++)
        if (!prepare(call, &targets[i], error))
            return false;
    CLEANUP(watch_free) struct watch watch = { .count = count, .redraw = timer_new(wake, NULL) };
    for (size_t i = 0; i < count; i++) {
        watch.mirrors[i] =
            (struct mirror){ &targets[i], call, .redraw = watch.redraw, .error = error };
        start_mirror(&watch.mirrors[i]);
    }
    millis deadline = timeout ? clock_now() + timeout : NEVER;
    while (clock_now() < deadline) {
        redraw_soon(watch.mirrors, MIN(TICK, deadline - clock_now()));
        loop_run();
        for (size_t i = 0; i < count; i++)
            if (watch.mirrors[i].failed)
                return false;
        if (!report_change(&watch, on_change, data))
            return true;
    }
    return error_set(error, "timed out after %.10gs", (double)timeout / SECONDS);
}

json_t *api_list(struct invocation *call, const struct target *target, struct error *error)
{

    if (!prepare(call, target, error))
        return NULL;
    CLEANUP(watch_free) struct watch watch = { .count = 1, .redraw = timer_new(wake, NULL) };
    struct mirror *mirror = watch.mirrors;
    *mirror = (struct mirror){ target, call, .redraw = watch.redraw, .error = error };
    on_begin(mirror);
    CLEANUP(query_free) struct kube_query query = query_for(target);
    struct kube_reader *list = kube_list(call->client, &query, &handler, mirror);
    while (!mirror->objects && !mirror->failed)
        loop_run();
    if (mirror->objects)
        return sorted(mirror->objects);
    kube_reader_free(list);
    return NULL;
}
