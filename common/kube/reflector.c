#include "common/kube/list_watch.h"

#define RELIST_CEILING (30 * SECONDS)
#define SHORT_LIVED (2 * SECONDS)

struct kube_reflector {
    struct kube_client *client;
    struct kube_query query; /* owns its strings */
    struct kube_reflector_handler handler;
    void *data;
    struct kube_list *list;
    struct kube_watch *watch;
    struct timer *timer; /* starts a list */
    struct backoff backoff;
    millis synced_at;
};

/* Each of these calls the user last, since they may free the reflector. */

static void on_trouble(void *data, const struct kube_status *cause)
{
    struct kube_reflector *r = data;
    if (r->handler.trouble)
        r->handler.trouble(r->data, cause);
}

static void on_event(void *data, const struct kube_event *event)
{
    struct kube_reflector *r = data;
    if (r->handler.event && event->type != KUBE_BOOKMARK)
        r->handler.event(r->data, event);
}

static void on_expired(void *data)
{
    struct kube_reflector *r = data;
    r->watch = NULL;
    millis now = clock_now(), delay = 0;
    if (now - r->synced_at < SHORT_LIVED)
        delay = backoff_next(&r->backoff, now, RELIST_CEILING, random_number());
    timer_start(r->timer, delay);
}

static void on_begin(void *data)
{
    struct kube_reflector *r = data;
    if (r->handler.sync_begin)
        r->handler.sync_begin(r->data);
}

static void on_item(void *data, struct span object)
{
    struct kube_reflector *r = data;
    if (r->handler.item)
        r->handler.item(r->data, object);
}

static void on_listed(void *data, const char *version)
{
    static const struct kube_watch_handler handler = { on_event, on_expired, on_trouble };
    struct kube_reflector *r = data;
    r->list = NULL;
    r->synced_at = clock_now();
    r->watch = kube_watch(r->client, &r->query, version, &handler, r);
    if (r->handler.sync_end)
        r->handler.sync_end(r->data);
}

static void start_list(void *data)
{
    static const struct kube_list_handler handler = { on_item, on_begin, on_listed, on_trouble };
    struct kube_reflector *r = data;
    r->list = kube_list(r->client, &r->query, &handler, r);
    on_begin(r);
}

struct kube_reflector *kube_reflector_new(struct kube_client *client,
                                          const struct kube_query *query,
                                          const struct kube_reflector_handler *handler, void *data)
{
    struct kube_reflector *r = xmalloc(sizeof(*r));
    *r = (struct kube_reflector){ client, *query, *handler, data,
                                  .timer = timer_new(start_list, r) };
    r->query.path = xstrdup(query->path);
    r->query.label_selector = xstrdup(query->label_selector);
    r->query.field_selector = xstrdup(query->field_selector);
    timer_start(r->timer, 0);
    return r;
}

void kube_reflector_free(struct kube_reflector *reflector)
{
    if (!reflector)
        return;
    kube_list_cancel(reflector->list);
    kube_watch_cancel(reflector->watch);
    timer_free(reflector->timer);
    free((char *)reflector->query.path);
    free((char *)reflector->query.label_selector);
    free((char *)reflector->query.field_selector);
    free(reflector);
}
