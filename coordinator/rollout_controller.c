#include "coordinator/rollout_controller.h"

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

struct rollout_controller {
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

static void write_next(struct rollout_controller *controller);

static void on_written(void *data, const struct http_reply *reply)
{
    struct rollout_controller *controller = data;
    controller->write = NULL;
    if (kube_succeeded(reply)) {
        controller->has_complained = false;
        budget_watch_learn(controller->watch, reply->body);
    } else {
        if (reply->status != 409 && reply->status != 404 && !controller->has_complained) {
            log_warn("cannot write a DroverRollout's status; retrying", "cause",
                     kube_status_of(reply).message);
            controller->has_complained = true;
        }
        controller->plan_due_at = MIN(controller->plan_due_at, clock_now() + CLOCK_TICK);
    }
    json_array_remove(controller->unwritten, 0);
    write_next(controller);
}

/* It carries the version that the plan saw, so a former leader's write can only fail. */
static void write_next(struct rollout_controller *controller)
{
    const json_t *rollout = json_array_get(controller->unwritten, 0);
    if (!rollout)
        return;
    auto_free char *path =
        format(ROLLOUTS_PATH "/%s/status", string_at(rollout, "metadata", "name"));
    auto_free char *body = json_text(rollout);
    const struct kube_request request = { "PUT", path, .body = span_of(body),
                                          .timeout = 10 * SECONDS };
    controller->write = kube_request(controller->client, &request, on_written, controller);
}

static void on_created(void *data, const struct http_reply *reply)
{
    struct rollout_controller *controller = data;
    controller->write = NULL;
    controller->plan_due_at = MIN(controller->plan_due_at, clock_now() + CLOCK_TICK);
    if (reply->status != 409)
        trouble_log(&controller->creation_trouble, "create the DroverRollout " BUILT_IN_ROLLOUT,
                    "droverrollouts", reply);
    write_next(controller);
}

static void create_built_in(struct rollout_controller *controller)
{
    json_auto_t *rollout = built_in_rollout(controller->settle_percent);
    auto_free char *body = json_text(rollout);
    const struct kube_request request = { "POST", ROLLOUTS_PATH, .body = span_of(body),
                                          .timeout = 10 * SECONDS };
    controller->write = kube_request(controller->client, &request, on_created, controller);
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

static void plan(struct rollout_controller *controller, const struct budget_book *book,
                 const struct store *store)
{
    auto_free const struct resource **clusters =
        xcalloc(store->cluster_total + 1, sizeof(*clusters));
    size_t count = 0;
    for (const struct entry *entry = store->kinds[RESOURCE_CLUSTER].by_key; entry;
         entry = entry->hh.next)
        clusters[count++] = &entry->resource;

    controller->planned_change = store->last_change;
    controller->plan_due_at = NEVER;
    json_auto_t *statuses = plan_rollouts(book, clusters, count, clock_unix());
    each_field(name, status, statuses) {
        if (!equal(string_at(status, "phase"), "Idle"))
            controller->plan_due_at = clock_now() + CLOCK_TICK;
        if (json_equal(status, json_at(book->rollouts, name, "status")))
            continue;
        json_t *rollout = json_copy(json_at(book->rollouts, name));
        json_put(rollout, json_share(status), "status");
        json_array_append_new(controller->unwritten, rollout);
    }
    if (!json_at(book->rollouts, BUILT_IN_ROLLOUT) && any_waits_for_built_in(book, store, 0))
        create_built_in(controller);
    else
        write_next(controller);
}

static void on_tick(void *data)
{
    struct rollout_controller *controller = data;
    const struct budget_book *book = budget_watch_book(controller->watch);
    const struct store *store = coordinator_store(controller->coordinator);
    timer_start(controller->tick, TICK);
    if (!coordinator_governs(controller->coordinator)) {
        controller->plan_due_at = 0;
        return;
    }
    if (controller->write || book->trouble || store_awaited_kind(store))
        return;
    if (store->last_change != controller->planned_change && is_dormant(book) &&
        !any_waits_for_built_in(book, store, controller->planned_change))
        controller->planned_change = store->last_change;
    if (store->last_change != controller->planned_change || clock_now() >= controller->plan_due_at)
        plan(controller, book, store);
}

static void on_change(void *data, const json_t *rollout)
{
    struct rollout_controller *controller = data;
    controller->plan_due_at = 0;
    if (timer_deadline(controller->tick) == NEVER)
        timer_start(controller->tick, 0);
}

void rollout_controller_export(const struct rollout_controller *controller)
{
    static struct metric halted = { "drover_rollout_halted",
                                    "1 while it is halted or invalid (leader only).", METRIC_GAUGE,
                                    .labels = { "rollout" } };
    static struct metric clusters = { "drover_rollout_clusters",
                                      "The counts in a rollout's status (leader only).",
                                      METRIC_GAUGE, .labels = { "rollout", "state" } };
    static const char *const states[] = { "waiting", "inProgress", "succeeded", "failed" };
    if (!coordinator_governs(controller->coordinator))
        return;
    each_field(name, rollout, budget_watch_book(controller->watch)->rollouts) {
        metric_emit(&halted, equal(string_at(rollout, "status", "phase"), "Halted"), name);
        for (size_t i = 0; i < ARRAY_LEN(states); i++)
            metric_emit(&clusters, integer_at(rollout, "status", states[i]), name, states[i]);
    }
}

struct rollout_controller *rollout_controller_new(struct kube_client *client,
                                                  struct coordinator *coordinator,
                                                  int settle_percent)
{
    /* Windows change it. Adding it then would move the environment under libcurl's threads. */
    setenv("TZ", "UTC0", true);
    struct rollout_controller *controller = xmalloc(sizeof(*controller));
    *controller = (struct rollout_controller){ client, coordinator, .unwritten = json_array(),
                                               .settle_percent = settle_percent };
    controller->tick = timer_new(on_tick, controller);
    controller->watch = budget_watch_new(client, on_change, controller);
    return controller;
}

void rollout_controller_free(struct rollout_controller *controller)
{
    if (!controller)
        return;
    kube_cancel(controller->write);
    budget_watch_free(controller->watch);
    timer_free(controller->tick);
    json_decref(controller->unwritten);
    free(controller);
}
