#include "coordinator/warden.h"

#include "coordinator/rollouts/built_in.h"
#include "coordinator/rollouts/ledger.h"
#include "drover/budget_watch.h"
#include "drover/log.h"
#include "drover/loop.h"
#include "drover/metrics.h"
#include "drover/transport.h"

/* A plan reads every cluster, so changes are gathered for a moment. */
#define TICK ((millis)250)
#define CLOCK_TICK (2 * SECONDS) /* for deadlines, soaks and windows */

struct warden {
    struct kube_client *client;
    struct coordinator *coordinator;
    struct budget_watch *watch;
    struct timer *tick;
    json_t *unwritten; /* whole rollouts; the first is being written */
    struct kube_call *write;
    uint64_t planned_change; /* of the store */
    millis plan_due_at;
    bool has_complained;
    int settle_percent;
    struct trouble creation_trouble;
};

static void write_next(struct warden *warden);

static void on_written(void *data, const struct http_reply *reply)
{
    struct warden *warden = data;
    warden->write = NULL;
    if (kube_succeeded(reply)) {
        warden->has_complained = false;
        budget_watch_learn(warden->watch, reply->body);
    } else {
        if (reply->status != 409 && reply->status != 404 && !warden->has_complained) {
            log_warn("cannot write a DroverRollout's status; retrying", "cause",
                     kube_status_of(reply).message);
            warden->has_complained = true;
        }
        warden->plan_due_at = MIN(warden->plan_due_at, clock_now() + CLOCK_TICK);
    }
    json_array_remove(warden->unwritten, 0);
    write_next(warden);
}

/* It carries the version that the plan saw, so a former leader's write can only fail. */
static void write_next(struct warden *warden)
{
    const json_t *rollout = json_array_get(warden->unwritten, 0);
    if (!rollout)
        return;
    auto_free char *path =
        format(ROLLOUTS_PATH "/%s/status", string_at(rollout, "metadata", "name"));
    auto_free char *body = json_text(rollout);
    const struct kube_request request = { "PUT", path, .body = span_of(body),
                                          .timeout = 10 * SECONDS };
    warden->write = kube_request(warden->client, &request, on_written, warden);
}

static void on_created(void *data, const struct http_reply *reply)
{
    struct warden *warden = data;
    warden->write = NULL;
    warden->plan_due_at = MIN(warden->plan_due_at, clock_now() + CLOCK_TICK);
    if (reply->status != 409)
        trouble_log(&warden->creation_trouble, "create the DroverRollout " BUILT_IN_ROLLOUT,
                    "droverrollouts", reply);
    write_next(warden);
}

static void create_built_in(struct warden *warden)
{
    json_auto_t *rollout = built_in_rollout(warden->settle_percent);
    auto_free char *body = json_text(rollout);
    const struct kube_request request = { "POST", ROLLOUTS_PATH, .body = span_of(body),
                                          .timeout = 10 * SECONDS };
    warden->write = kube_request(warden->client, &request, on_created, warden);
}

/* Among the clusters that changed after `change`. */
static bool any_waits_for_built_in(const struct budget_book *book, const struct store *store,
                                   uint64_t change)
{
    for (int shard = 0; shard < SHARD_COUNT; shard++)
        for (const struct entry *entry = store_after(store, shard, change); entry;
             entry = entry->next)
            if (entry->resource.kind == RESOURCE_CLUSTER &&
                waits_for_built_in(book, &entry->resource))
                return true;
    return false;
}

/* A fleet that uses no rollout need not pay for a plan whenever a cluster changes. */
static bool is_dormant(const struct budget_book *book)
{
    each_field(name, rollout, book->rollouts)
        if (!equal(name, BUILT_IN_ROLLOUT) || !equal(string_at(rollout, "status", "phase"), "Idle"))
            return false;
    return true;
}

static void plan(struct warden *warden, const struct budget_book *book, const struct store *store)
{
    auto_free const struct resource **clusters =
        xcalloc(store->cluster_total + 1, sizeof(*clusters));
    size_t count = 0;
    for (const struct entry *entry = store->kinds[RESOURCE_CLUSTER].by_key; entry;
         entry = entry->hh.next)
        clusters[count++] = &entry->resource;

    warden->planned_change = store->last_change;
    warden->plan_due_at = NEVER;
    json_auto_t *statuses = plan_rollouts(book, clusters, count, clock_unix());
    each_field(name, status, statuses) {
        if (!equal(string_at(status, "phase"), "Idle"))
            warden->plan_due_at = clock_now() + CLOCK_TICK;
        if (json_equal(status, json_at(book->rollouts, name, "status")))
            continue;
        json_t *rollout = json_copy(json_at(book->rollouts, name));
        json_put(rollout, json_share(status), "status");
        json_array_append_new(warden->unwritten, rollout);
    }
    if (!json_at(book->rollouts, BUILT_IN_ROLLOUT) && any_waits_for_built_in(book, store, 0))
        create_built_in(warden);
    else
        write_next(warden);
}

static void on_tick(void *data)
{
    struct warden *warden = data;
    const struct budget_book *book = budget_watch_book(warden->watch);
    const struct store *store = coordinator_store(warden->coordinator);
    timer_start(warden->tick, TICK);
    if (!coordinator_governs(warden->coordinator)) {
        warden->plan_due_at = 0;
        return;
    }
    if (warden->write || book->trouble || store_awaited_kind(store))
        return;
    if (store->last_change != warden->planned_change && is_dormant(book) &&
        !any_waits_for_built_in(book, store, warden->planned_change))
        warden->planned_change = store->last_change;
    if (store->last_change != warden->planned_change || clock_now() >= warden->plan_due_at)
        plan(warden, book, store);
}

static void on_change(void *data, const json_t *rollout)
{
    struct warden *warden = data;
    warden->plan_due_at = 0;
    if (timer_deadline(warden->tick) == NEVER)
        timer_start(warden->tick, 0);
}

void warden_export(const struct warden *warden)
{
    static struct metric halted = { "drover_rollout_halted",
                                    "1 while it is halted or invalid (leader only).", METRIC_GAUGE,
                                    .labels = { "rollout" } };
    static struct metric clusters = { "drover_rollout_clusters",
                                      "The counts in a rollout's status (leader only).",
                                      METRIC_GAUGE, .labels = { "rollout", "state" } };
    static const char *const states[] = { "waiting", "inProgress", "succeeded", "failed" };
    if (!coordinator_governs(warden->coordinator))
        return;
    each_field(name, rollout, budget_watch_book(warden->watch)->rollouts) {
        metric_emit(&halted, equal(string_at(rollout, "status", "phase"), "Halted"), name);
        for (size_t i = 0; i < ARRAY_LEN(states); i++)
            metric_emit(&clusters, integer_at(rollout, "status", states[i]), name, states[i]);
    }
}

struct warden *warden_new(struct kube_client *client, struct coordinator *coordinator,
                          int settle_percent)
{
    /* Windows change it. Adding it then would move the environment under libcurl's threads. */
    setenv("TZ", "UTC0", true);
    struct warden *warden = xmalloc(sizeof(*warden));
    *warden = (struct warden){ client, coordinator, .unwritten = json_array(),
                               .settle_percent = settle_percent };
    warden->tick = timer_new(on_tick, warden);
    warden->watch = budget_watch_new(client, on_change, warden);
    return warden;
}

void warden_free(struct warden *warden)
{
    if (!warden)
        return;
    kube_cancel(warden->write);
    budget_watch_free(warden->watch);
    timer_free(warden->tick);
    json_decref(warden->unwritten);
    free(warden);
}
