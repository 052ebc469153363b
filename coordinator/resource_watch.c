#include "coordinator/resource_watch.h"

#include "drover/log.h"

#define RELIST_PAUSE (1 * MINUTES) /* so that no tenant can keep a coordinator listing */

struct source {
    enum resource_kind kind;
    struct store *store;
    struct timer *step, *relist;
    struct kube_reader *reflector;
};

struct resource_watch {
    struct kube_client *client;
    struct timer *relist;
    struct source kinds[RESOURCE_KINDS];
};

static void note_change(struct source *source)
{
    timer_start(source->step, 0);
    if (source->store->allowances.has_new_room && timer_deadline(source->relist) == NEVER)
        timer_start(source->relist, RELIST_PAUSE);
}

static void on_list_begins(void *data)
{
    struct source *source = data;
    store_list_begins(source->store, source->kind);
}

static void on_object(void *data, struct span object)
{
    struct source *source = data;
    struct error error;
    if (!store_put(source->store, source->kind, object, &error))
        log_error("cannot pass a resource on to the workers", "cause", error.text);
    note_change(source);
}

static void on_list_ends(void *data, const char *version)
{
    struct source *source = data;
    store_list_ends(source->store, source->kind);
    note_change(source);
}

static void on_event(void *data, const struct kube_event *event)
{
    struct source *source = data;
    if (event->type != KUBE_DELETED) {
        on_object(source, event->object);
        return;
    }
    store_remove(source->store, source->kind, event->object);
    note_change(source);
}

static void list_anew(void *data)
{
    static const struct kube_handler handler = { on_list_begins, on_object, on_list_ends,
                                                 on_event };
    struct resource_watch *watch = data;
    for (struct source *source = watch->kinds; source < watch->kinds + RESOURCE_KINDS; source++) {
        auto_free char *path = format("/apis/drover.dev/v1/%s", fed_kinds[source->kind].plural);
        source->store->allowances.has_new_room = false;
        kube_reader_free(source->reflector);
        source->reflector = kube_reflector_new(watch->client, &(struct kube_query){ .path = path },
                                               &handler, source);
    }
}

struct resource_watch *resource_watch_new(struct kube_client *client, struct store *store,
                                          struct timer *step)
{
    struct resource_watch *watch = xmalloc(sizeof *watch);
    *watch = (struct resource_watch){ client, timer_new(list_anew, watch) };
    for (int kind = 0; kind < RESOURCE_KINDS; kind++)
        watch->kinds[kind] = (struct source){ kind, store, step, watch->relist };
    list_anew(watch);
    return watch;
}

void resource_watch_free(struct resource_watch *watch)
{
    if (!watch)
        return;
    for (int kind = 0; kind < RESOURCE_KINDS; kind++)
        kube_reader_free(watch->kinds[kind].reflector);
    timer_free(watch->relist);
    free(watch);
}
