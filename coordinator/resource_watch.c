#include "coordinator/resource_watch.h"

#include "drover/log.h"

struct source {
    enum resource_kind kind;
    struct store *store;
    struct timer *step;
    struct kube_reader *reflector;
};

struct resource_watch {
    struct source kinds[RESOURCE_KINDS];
};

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
    timer_start(source->step, 0);
}

static void on_list_ends(void *data, const char *version)
{
    struct source *source = data;
    store_list_ends(source->store, source->kind);
    timer_start(source->step, 0);
}

static void on_event(void *data, const struct kube_event *event)
{
    struct source *source = data;
    if (event->type != KUBE_DELETED) {
        on_object(source, event->object);
        return;
    }
    store_remove(source->store, source->kind, event->object);
    timer_start(source->step, 0);
}

struct resource_watch *resource_watch_new(struct kube_client *client, struct store *store,
                                          struct timer *step)
{
    static const struct kube_handler handler = { on_list_begins, on_object, on_list_ends,
                                                 on_event };
    struct resource_watch *resources = xmalloc(sizeof *resources);
    for (int kind = 0; kind < RESOURCE_KINDS; kind++) {
        struct source *source = &resources->kinds[kind];
        auto_free char *path = format("/apis/drover.dev/v1/%s", fed_kinds[kind].plural);
        *source = (struct source){ kind, store, step };
        source->reflector =
            kube_reflector_new(client, &(struct kube_query){ .path = path }, &handler, source);
    }
    return resources;
}

void resource_watch_free(struct resource_watch *resources)
{
    for (int kind = 0; resources && kind < RESOURCE_KINDS; kind++)
        kube_reader_free(resources->kinds[kind].reflector);
    free(resources);
}
