/* A paged list. Items are handed over as they arrive, so not even one page is held in memory. */
#include "common/kube/list_watch.h"

#include "drover/encoding.h"
#include "drover/scan.h"

#define DEFAULT_PAGE_SIZE 500
#define PAGE_TIMEOUT (2 * MINUTES)
#define ACCEPT_METADATA_LIST "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"

struct kube_list {
    struct reader reader;
    struct kube_list_handler handler;
    int page_size;
    bool metadata_only;
    char *next_page;
    uint64_t outages;
    bool delivered, page_delivered; /* any item of this list; of this page */
    bool start_over;
};

void kube_list_cancel(struct kube_list *list)
{
    if (!list)
        return;
    free(TAKE(list->next_page));
    reader_cancel(&list->reader);
}

static void fail(struct kube_list *list, const struct kube_status *cause, millis at_least)
{
    list->start_over |= list->page_delivered;
    reader_fail(&list->reader, cause, at_least);
}

static void on_piece(void *data, struct span input)
{
    struct kube_list *list = data;
    input = transcode_list(&list->reader.transcoder, input);
    struct span item;
    enum split split;
    while ((split = split_item(&list->reader.splitter, &input, &item)) == SPLIT_PIECE) {
        list->delivered = list->page_delivered = true;
        if (!READER_CALL(&list->reader, list->handler.item, item))
            return;
    }
    if (split == SPLIT_TOO_LARGE)
        fail(list, &(struct kube_status){ .message = "an item is larger than 16 MiB" }, 0);
}

static void finish_page(struct kube_list *list)
{
    struct reader *reader = &list->reader;
    struct span metadata = scan_at(buffer_span(&reader->splitter.envelope), "metadata");
    auto_free char *version = scan_string(scan_at(metadata, "resourceVersion"));
    if (!split_list_is_whole(&reader->splitter) || is_empty(version)) {
        fail(list, &(struct kube_status){ .message = "the reply is not a whole list" }, 0);
        return;
    }
    free(list->next_page);
    list->next_page = scan_string(scan_at(metadata, "continue"));
    if (!reader_recover(reader))
        return;
    if (!is_empty(list->next_page)) {
        timer_start(reader->timer, 0);
        return;
    }
    void (*done)(void *, const char *) = list->handler.done;
    void *data = reader->data;
    kube_list_cancel(list);
    done(data, version);
}

static void on_reply(void *data, const struct http_reply *reply)
{
    struct kube_list *list = data;
    struct reader *reader = &list->reader;
    reader->call = NULL;
    if (reply->status == 200) {
        finish_page(list);
        return;
    }
    struct kube_status status = kube_status_of(reply);
    list->start_over |= status_is_expiry(&status);
    fail(list, &status, reply->retry_after);
}

static char *page_path(const struct kube_list *list)
{
    auto_free char *token = list->next_page ? url_escape(list->next_page) : NULL;
    return format("%s?limit=%d%s%s%s", list->reader.path, list->page_size, list->reader.selectors,
                  token ? "&continue=" : "", token ? token : "");
}

static void ask_for_page(void *data)
{
    struct kube_list *list = data;
    struct reader *reader = &list->reader;
    /* After an outage, a token may belong to a history that a restore has undone. */
    if (list->start_over || list->outages != kube_outages(reader->client) ||
        !kube_reachable(reader->client)) {
        bool delivered = list->delivered;
        list->start_over = list->delivered = false;
        list->outages = kube_outages(reader->client);
        free(TAKE(list->next_page));
        if (delivered && !READER_CALL(reader, list->handler.restart))
            return;
    }
    list->page_delivered = false;
    const char *accept = reader_begin(reader);
    auto_free char *path = page_path(list);
    struct kube_request request = { .path = path,
                                    .accept = list->metadata_only ? ACCEPT_METADATA_LIST : accept,
                                    .timeout = PAGE_TIMEOUT };
    reader->call = kube_stream(reader->client, &request, on_piece, on_reply, list);
}

struct kube_list *kube_list(struct kube_client *client, const struct kube_query *query,
                            const struct kube_list_handler *handler, void *data)
{
    struct kube_list *list = xmalloc(sizeof(*list));
    *list = (struct kube_list){
        .reader = { .trouble = handler->trouble, .data = data },
        .handler = *handler,
        .page_size = query->page_size ? query->page_size : DEFAULT_PAGE_SIZE,
        .metadata_only = query->metadata_only,
        .outages = kube_outages(client),
    };
    reader_open(&list->reader, client, "list", query, ask_for_page);
    return list;
}
