/*
 * Watches the metadata of all Secrets and ConfigMaps, and keeps none of it. The watch starts from
 * the present, and clusters read what they refer to again, so nothing need be listed.
 */
#include "drover/scan.h"
#include "worker/daemon/worker.h"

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
    watch->reader = kube_watch(watch->worker->reads, &query, version, &handler, watch);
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
    watch->reader = kube_list(watch->worker->reads, &query, &handler, watch);
}

void references_watch(struct worker *worker)
{
    for (size_t i = 0; i < ARRAY_LEN(worker->references); i++)
        if (!worker->references[i].reader)
            find_present(&worker->references[i]);
}
