#include "drover/budget_watch.h"

#include "drover/scan.h"

struct budget_watch {
    struct budget_book book;
    struct kube_client *client;
    struct kube_reader *rollouts, *namespaces;
    json_t *listed; /* the names that the list under way has had */
    struct standing {
        bool has_listed;
        struct error trouble; /* empty: none */
    } of_rollouts, of_namespaces;
    budget_change_fn *on_change;
    void *data;
};

static char *name_of(struct span object)
{
    char *name = scan_string(scan_at(object, "metadata", "name"));
    return name ? name : xstrdup("");
}

static const char *trouble_in(const struct standing *standing)
{
    return *standing->trouble.text ? standing->trouble.text
           : standing->has_listed  ? NULL
                                   : "a list is under way";
}

/* Without the namespaces, a percentage would be one of the whole fleet. */
static void review(struct budget_watch *watch)
{
    bool had_trouble = watch->book.trouble;
    watch->book.trouble = trouble_in(&watch->of_rollouts);
    if (!watch->book.trouble && budget_book_needs_namespaces(&watch->book))
        watch->book.trouble = trouble_in(&watch->of_namespaces);
    if (had_trouble && !watch->book.trouble)
        watch->on_change(watch->data, NULL);
}

static void on_namespaces_listed(void *data, const char *version)
{
    struct budget_watch *watch = data;
    watch->of_namespaces = (struct standing){ .has_listed = true };
    review(watch);
}

static void on_namespace_trouble(void *data, const struct kube_status *cause)
{
    struct budget_watch *watch = data;
    error_set(&watch->of_namespaces.trouble, "%s", cause ? cause->message : "");
    review(watch);
}

/* One that is deleted unseen stays, but then it has no cluster to be asked about. */
static void on_namespace(void *data, struct span object)
{
    struct budget_watch *watch = data;
    auto_free char *name = name_of(object);
    struct span labels = scan_at(object, "metadata", "labels");
    auto_free char *text = labels.data ? xstrndup(labels.data, labels.length) : xstrdup("{}");
    if (equal(string_at(watch->book.namespaces, name), text))
        return;
    json_put(watch->book.namespaces, json_string(text), name);
    if (watch->book.trouble == NULL)
        watch->on_change(watch->data, NULL);
}

static void on_namespace_event(void *data, const struct kube_event *event)
{
    struct budget_watch *watch = data;
    auto_free char *name = name_of(event->object);
    if (event->type == KUBE_DELETED)
        json_object_del(watch->book.namespaces, name);
    else
        on_namespace(watch, event->object);
}

static void follow_namespaces(struct budget_watch *watch)
{
    static const struct kube_handler handler = { NULL, on_namespace, on_namespaces_listed,
                                                 on_namespace_event, on_namespace_trouble };
    static const struct kube_query query = { "/api/v1/namespaces", .metadata_only = true };
    if (!watch->namespaces && budget_book_needs_namespaces(&watch->book))
        watch->namespaces = kube_reflector_new(watch->client, &query, &handler, watch);
}

static json_t *salvage_selector(struct span object, const char *field)
{
    struct span text = scan_at(object, "spec", field);
    json_t *selector = text.data ? json_parse(text, NULL) : NULL;
    return selector || !text.data ? selector : json_make("{matchLabels: {'?': unreadable}}");
}

/* One that cannot be read whole is invalid, and holds the clusters that it selects. */
static json_t *salvage(const char *name, struct span object)
{
    auto_free char *version = scan_string(scan_at(object, "metadata", "resourceVersion"));
    return json_make("{metadata: {name: %s, resourceVersion: %s},"
                     " spec: {maxConcurrent: unreadable, selector: %p, namespaceSelector: %p}}",
                     name, version, salvage_selector(object, "selector"),
                     salvage_selector(object, "namespaceSelector"));
}

static void put(struct budget_watch *watch, const char *name, struct span object)
{
    auto_free char *lean = scan_without_managed_fields(object);
    json_t *rollout = json_parse(span_of(lean), NULL);
    if (!rollout)
        rollout = salvage(name, object);
    bool same_spec =
        json_equal(json_at(rollout, "spec"), json_at(watch->book.rollouts, name, "spec"));
    budget_book_put(&watch->book, rollout);
    follow_namespaces(watch);
    review(watch);
    watch->on_change(watch->data, same_spec ? json_at(watch->book.rollouts, name) : NULL);
}

void budget_watch_learn(struct budget_watch *watch, struct span rollout)
{
    auto_free char *name = name_of(rollout);
    const char *known = string_at(watch->book.rollouts, name, "metadata", "resourceVersion");
    if (known && scan_integer(scan_at(rollout, "metadata", "resourceVersion")) >
                     scan_integer(span_of(known)))
        put(watch, name, rollout);
}

static void on_list_begins(void *data)
{
    struct budget_watch *watch = data;
    json_object_clear(watch->listed);
}

static void on_item(void *data, struct span object)
{
    struct budget_watch *watch = data;
    auto_free char *name = name_of(object);
    json_put(watch->listed, json_true(), name);
    put(watch, name, object);
}

static void on_list_ends(void *data, const char *version)
{
    struct budget_watch *watch = data;
    json_auto_t *known = json_copy(watch->book.rollouts);
    each_field(name, rollout, known)
        if (!json_at(watch->listed, name))
            budget_book_remove(&watch->book, name);
    watch->of_rollouts = (struct standing){ .has_listed = true };
    review(watch);
    watch->on_change(watch->data, NULL);
}

static void on_event(void *data, const struct kube_event *event)
{
    struct budget_watch *watch = data;
    auto_free char *name = name_of(event->object);
    if (event->type == KUBE_DELETED) {
        budget_book_remove(&watch->book, name);
        review(watch);
        watch->on_change(watch->data, NULL);
    } else if (json_at(watch->book.rollouts, name)) {
        budget_watch_learn(watch, event->object);
    } else {
        put(watch, name, event->object);
    }
}

static void on_trouble(void *data, const struct kube_status *cause)
{
    struct budget_watch *watch = data;
    /* Without the kind there is no budget. But those that are known go only with their own events.
     */
    if (cause && cause->code == 404 && !json_object_size(watch->book.rollouts))
        watch->of_rollouts = (struct standing){ .has_listed = true };
    else
        error_set(&watch->of_rollouts.trouble, "%s", cause ? cause->message : "");
    review(watch);
}

struct budget_watch *budget_watch_new(struct kube_client *client, budget_change_fn *on_change,
                                      void *data)
{
    static const struct kube_handler handler = { on_list_begins, on_item, on_list_ends, on_event,
                                                 on_trouble };
    struct budget_watch *watch = xmalloc(sizeof(*watch));
    *watch = (struct budget_watch){ budget_book_new(), client, .listed = json_object(),
                                    .on_change = on_change, .data = data };
    review(watch);
    watch->rollouts =
        kube_reflector_new(client, &(struct kube_query){ ROLLOUTS_PATH }, &handler, watch);
    return watch;
}

void budget_watch_free(struct budget_watch *watch)
{
    if (!watch)
        return;
    kube_reader_free(watch->rollouts);
    kube_reader_free(watch->namespaces);
    budget_book_free(&watch->book);
    json_decref(watch->listed);
    free(watch);
}

const struct budget_book *budget_watch_book(const struct budget_watch *watch)
{
    return &watch->book;
}
