/* A paged list. Items are handed over as they arrive, so not even one page is held in memory. */
#include "common/kube/reader.h"

#include "drover/encoding.h"
#include "drover/scan.h"

#define PAGE_SIZE 500
#define PAGE_TIMEOUT (2 * MINUTES)
#define ACCEPT_METADATA_LIST "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"

static void fail(struct kube_reader *reader, const struct kube_status *cause, millis at_least)
{
    reader->list.start_over |= reader->list.page_delivered || status_is_expiry(cause);
    reader_fail(reader, cause, at_least);
}

static void on_piece(void *data, struct span input)
{
    struct kube_reader *reader = data;
    input = transcode_list(&reader->transcoder, input);
    struct span item;
    enum split split;
    while ((split = split_item(&reader->splitter, &input, &item)) == SPLIT_PIECE) {
        reader->list.delivered = reader->list.page_delivered = true;
        if (!READER_CALL(reader, item, item))
            return;
    }
    if (split == SPLIT_TOO_LARGE)
        fail(reader, &(struct kube_status){ .message = "an item is larger than 16 MiB" }, 0);
}

static void finish_page(struct kube_reader *reader)
{
    struct span metadata = scan_at(buffer_span(&reader->splitter.envelope), "metadata");
    auto_free char *version = scan_string(scan_at(metadata, "resourceVersion"));
    if (!split_list_is_whole(&reader->splitter) || is_empty(version)) {
        fail(reader, &(struct kube_status){ .message = "the reply is not a whole list" }, 0);
        return;
    }
    free(reader->list.next_page);
    reader->list.next_page = scan_string(scan_at(metadata, "continue"));
    if (!reader_recover(reader))
        return;
    if (!is_empty(reader->list.next_page)) {
        timer_start(reader->timer, 0);
        return;
    }
    if (reader->reflects)
        reader_begin_watch(reader, version);
    if (READER_CALL(reader, listed, version) && !reader->reflects)
        kube_reader_free(reader);
}

static void on_reply(void *data, const struct http_reply *reply)
{
    struct kube_reader *reader = data;
    reader->call = NULL;
    if (reply->status == 200) {
        finish_page(reader);
        return;
    }
    struct kube_status status = kube_status_of(reply);
    fail(reader, &status, reply->retry_after);
}

void list_attempt(struct kube_reader *reader)
{
    struct list_state *list = &reader->list;
    /* After an outage, a token may belong to a history that a restore has undone. */
    if (list->start_over || reader->outages != kube_outages(reader->client) ||
        !kube_reachable(reader->client)) {
        bool delivered = list->delivered;
        free(list->next_page);
        *list = (struct list_state){ 0 };
        reader->outages = kube_outages(reader->client);
        if (delivered && !READER_CALL(reader, restart))
            return;
    }
    list->page_delivered = false;
    auto_free char *token = list->next_page ? url_escape(list->next_page) : NULL;
    auto_free char *path = format("%s?limit=%d%s%s%s", reader->path, PAGE_SIZE, reader->selectors,
                                  token ? "&continue=" : "", token ? token : "");
    struct kube_request request = { .path = path,
                                    .accept = reader->metadata_only ? ACCEPT_METADATA_LIST : NULL,
                                    .timeout = PAGE_TIMEOUT,
                                    .on_data = on_piece };
    reader_send(reader, request, on_reply);
}
