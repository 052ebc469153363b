/*
 * Watches the metadata of all Secrets and ConfigMaps, and keeps none of it. The watch starts from
 * the present, and clusters read what they refer to again, so nothing need be listed.
 */
#include "drover/scan.h"
#include "worker/daemon/worker.h"

static const enum kind referable[] = { KIND_SECRET, KIND_CONFIG_MAP };

struct reference_watch {
    struct worker *worker;
    enum kind kind;
    struct kube_reader *list;
    struct kube_reader *watch;
};

struct references {
    struct reference_watch kinds[ARRAY_LEN(referable)];
};

static void find_present(void *data);

static void on_event(void *data, const struct kube_event *event)
{
    struct reference_watch *watch = data;
    if (event->type == KUBE_BOOKMARK)
        return;
    struct span metadata = scan_at(event->object, "metadata");
    auto_free char *namespace = scan_string(scan_at(metadata, "namespace"));
    auto_free char *name = scan_string(scan_at(metadata, "name"));
    roster_reference_changed(&watch->worker->roster, watch->kind, namespace, name);
    worker_poke(watch->worker);
}

static void on_present(void *data, const char *version)
{
    static const struct kube_handler handler = { .event = on_event, .expired = find_present };
    struct reference_watch *watch = data;
    auto_free char *path = format("%s/%s", kinds[watch->kind].prefix, kinds[watch->kind].plural);
    struct kube_query query = { .path = path, .metadata_only = true };
    watch->list = NULL;
    watch->watch = kube_watch(watch->worker->reads, &query, version, &handler, watch);
    roster_reference_changed(&watch->worker->roster, watch->kind, NULL, NULL);
    worker_poke(watch->worker);
}

/* Listing one name in one namespace is the cheapest way to the current resourceVersion. */
static void find_present(void *data)
{
    static const struct kube_handler handler = { .listed = on_present };
    struct reference_watch *watch = data;
    auto_free char *path =
        format("%s/namespaces/default/%s", kinds[watch->kind].prefix, kinds[watch->kind].plural);
    struct kube_query query = { .path = path,
                                .field_selector = "metadata.name=drover",
                                .metadata_only = true };
    watch->watch = NULL;
    watch->list = kube_list(watch->worker->reads, &query, &handler, watch);
}

struct references *references_new(struct worker *worker)
{
    struct references *references = xmalloc(sizeof(*references));
    for (size_t i = 0; i < ARRAY_LEN(referable); i++) {
        references->kinds[i] = (struct reference_watch){ .worker = worker, .kind = referable[i] };
        find_present(&references->kinds[i]);
    }
    return references;
}

void references_free(struct references *references)
{
    if (!references)
        return;
    for (size_t i = 0; i < ARRAY_LEN(referable); i++) {
        kube_reader_free(references->kinds[i].list);
        kube_reader_free(references->kinds[i].watch);
    }
    free(references);
}
