/* Lists one batch of shards at a time, and keeps one watch a kind over all that are listed. */
#include "drover/log.h"
#include "drover/scan.h"
#include "worker/daemon/worker.h"

/* Gains that come this close together share their lists. */
#define GAIN_PAUSE ((millis)20)
/* How long a batch waits for the first passes of the one before it. */
#define BATCH_PATIENCE (1 * SECONDS)
/* How long a relist waits for blocking requests, of which one that hangs must not stop the rest. */
#define REQUEST_PATIENCE (1 * SECONDS)
#define LOOKOUT_INTERVAL (10 * SECONDS) /* for a kind that is missing */

struct informer {
    struct informers *all;
    enum kind kind;
    char *path;
    struct kube_reader *list;
    struct kube_reader *watch;
    struct timer *lookout; /* not NULL while the kind is missing */
    struct kube_call *look;
};

struct informers {
    struct worker *worker;
    struct roster *roster;
    struct informer kinds[KIND_COUNT];
    uint64_t outages;
    millis gains_settle_at, listed_at;
    bool trim_due;
};

static void expire(struct informer *informer)
{
    kube_reader_free(TAKE(informer->list));
    kube_reader_free(TAKE(informer->watch));
    roster_expire(informer->all->roster, informer->kind);
}

static struct kube_query query_of(const struct informer *informer, const char *selector)
{
    return (struct kube_query){ .path = informer->path,
                                .label_selector = selector,
                                .projection = kinds[informer->kind].projection,
                                .may_be_missing = kinds[informer->kind].optional };
}

/* Optional kinds, which count as empty while they are missing ---------------------------------- */

static void look_out(void *data);

static void set_missing(struct informer *informer, bool missing)
{
    struct worker *worker = informer->all->worker;
    timer_free(TAKE(informer->lookout));
    worker->environment.missing_kinds &= ~(1U << informer->kind);
    if (missing) {
        worker->environment.missing_kinds |= 1U << informer->kind;
        informer->lookout = timer_new(look_out, informer);
        timer_start(informer->lookout, LOOKOUT_INTERVAL);
    }
    expire(informer); /* the next list gives each cluster a pass */
    worker_poke(worker);
}

static void on_look(void *data, const struct http_reply *reply)
{
    struct informer *informer = data;
    informer->look = NULL;
    if (!kube_succeeded(reply)) {
        timer_start(informer->lookout, LOOKOUT_INTERVAL);
        return;
    }
    log_info("an optional kind is there now", "resource", kinds[informer->kind].plural);
    set_missing(informer, false);
}

static void look_out(void *data)
{
    struct informer *informer = data;
    auto_free char *path = format("%s?limit=1", informer->path);
    struct kube_request request = { .path = path, .timeout = LOOKOUT_INTERVAL };
    informer->look = kube_request(informer->all->worker->reads, &request, on_look, informer);
}

static void on_trouble(void *data, const struct kube_status *cause)
{
    struct informer *informer = data;
    if (!cause || !kinds[informer->kind].optional || (cause->code != 403 && cause->code != 404))
        return;
    log_info("doing without an optional kind", "resource", kinds[informer->kind].plural, "cause",
             cause->message);
    set_missing(informer, true);
}

/* Watches -------------------------------------------------------------------------------------- */

static void on_event(void *data, const struct kube_event *event)
{
    static const enum sighting sightings[] = {
        [KUBE_ADDED] = CHILD_ADDED, [KUBE_MODIFIED] = CHILD_CHANGED, [KUBE_DELETED] = CHILD_DELETED
    };
    struct informer *informer = data;
    struct roster *roster = informer->all->roster;
    int64_t version = scan_integer(span_of(event->resource_version));
    if (event->type == KUBE_BOOKMARK) {
        progress_advance(&roster->progress, informer->kind, version);
        return;
    }
    roster_child_event(roster, informer->kind, sightings[event->type], event->object, version);
    worker_poke(informer->all->worker);
}

static void on_expired(void *data)
{
    struct informer *informer = data;
    log_info("a watch expired; listing again", "resource", kinds[informer->kind].plural);
    informer->watch = NULL;
    expire(informer);
    worker_poke(informer->all->worker);
}

static void restart_watch(struct informer *informer)
{
    static const struct kube_handler handler = { .event = on_event,
                                                 .expired = on_expired,
                                                 .trouble = on_trouble };
    struct watch_progress *progress = &informer->all->roster->progress;
    kube_reader_free(TAKE(informer->watch));
    int64_t from = progress_begin_watch(progress, informer->kind);
    struct shard_set shards = progress->kinds[informer->kind].watched;
    if (shards_empty(shards) || informer->lookout)
        return;

    auto_free char *selector = shard_selector(shards);
    auto_free char *version = format("%lld", (long long)from);
    struct kube_query query = query_of(informer, selector);
    informer->watch = kube_watch(informer->all->worker->reads, &query, version, &handler, informer);
}

/* Lists ---------------------------------------------------------------------------------------- */

static struct shard_set being_listed(const struct informer *informer)
{
    return informer->all->roster->progress.kinds[informer->kind].listing;
}

static void on_item(void *data, struct span object)
{
    struct informer *informer = data;
    roster_list_item(informer->all->roster, informer->kind, object);
}

static void on_restart(void *data)
{
    struct informer *informer = data;
    roster_begin_list(informer->all->roster, informer->kind, being_listed(informer));
}

static void on_listed(void *data, const char *version)
{
    struct informer *informer = data;
    informer->list = NULL;
    roster_end_list(informer->all->roster, informer->kind, scan_integer(span_of(version)));
    informer->all->listed_at = clock_now();
    informer->all->trim_due = true;
    worker_poke(informer->all->worker);
}

static void start_list(struct informer *informer, struct shard_set batch)
{
    static const struct kube_handler handler = {
        .item = on_item, .restart = on_restart, .listed = on_listed, .trouble = on_trouble
    };
    struct shard_set shards = roster_begin_list(informer->all->roster, informer->kind, batch);
    if (shards_empty(shards))
        return;
    if (informer->lookout) {
        on_listed(informer, "0");
        return;
    }
    auto_free char *selector = shard_selector(shards);
    struct kube_query query = query_of(informer, selector);
    informer->list = kube_list(informer->all->worker->reads, &query, &handler, informer);
}

/* When the next batch may start, or NEVER if only an event can bring that about. */
static millis next_batch_at(const struct informers *informers)
{
    const struct watch_progress *progress = &informers->roster->progress;
    struct shard_set lacking = shards_without(progress->held, progress_complete(progress));
    if (shards_empty(lacking) || !kube_reachable(informers->worker->reads))
        return NEVER;
    millis at = informers->gains_settle_at;
    if (informers->roster->queue.depth && shards_equal(lacking, progress->fresh))
        at = MAX(at, informers->listed_at + BATCH_PATIENCE);
    if (sender_blocks(informers->worker->sender, lacking))
        at = MAX(at, informers->roster->expired_at + REQUEST_PATIENCE);
    return at;
}

static void start_batch(struct informers *informers)
{
    struct shard_set batch = roster_next_batch(informers->roster);
    log_debug("listing shards", "count", log_number(shards_count(&batch)));
    sender_give_up(informers->worker->sender, batch,
                   "no answer before its cache had to be renewed");
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        start_list(&informers->kinds[kind], batch);
}

millis informers_advance(struct informers *informers, millis now)
{
    /* The server may come back from a backup, and its watches would then skip changes silently. */
    uint64_t outages = kube_outages(informers->worker->reads);
    if (outages != informers->outages) {
        informers->outages = outages;
        for (enum kind kind = 0; kind < KIND_COUNT; kind++)
            expire(&informers->kinds[kind]);
    }

    bool listing = false;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        struct informer *informer = &informers->kinds[kind];
        if (informer->list && shards_empty(being_listed(informer)))
            kube_reader_free(TAKE(informer->list));
        if (informers->roster->progress.kinds[kind].selector_changed)
            restart_watch(informer);
        listing |= informer->list != NULL;
    }
    if (listing)
        return NEVER;

    millis at = next_batch_at(informers);
    if (at == NEVER && informers->trim_due && !informers->roster->queue.depth) {
        /* The text of listed children is freed by now, in the middle of the heap. */
        informers->trim_due = false;
        give_back_memory();
    }
    if (at > now)
        return at;
    start_batch(informers);
    return NEVER;
}

void informers_expect_more(struct informers *informers)
{
    millis now = clock_now();
    if (informers->gains_settle_at <= now)
        informers->gains_settle_at = now + GAIN_PAUSE;
}

struct informers *informers_new(struct worker *worker)
{
    struct informers *informers = xcalloc(1, sizeof(*informers));
    informers->worker = worker;
    informers->roster = &worker->roster;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        informers->kinds[kind] = (struct informer){
            .all = informers,
            .kind = kind,
            .path = format("%s/%s", kinds[kind].prefix, kinds[kind].plural),
        };
    return informers;
}

void informers_free(struct informers *informers)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        kube_reader_free(informers->kinds[kind].list);
        kube_reader_free(informers->kinds[kind].watch);
        kube_cancel(informers->kinds[kind].look);
        timer_free(informers->kinds[kind].lookout);
        free(informers->kinds[kind].path);
    }
    free(informers);
}
