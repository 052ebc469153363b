/*
 * A cluster's side of a rollout. status.disruption says what it asks for, and how that has ended:
 *
 *     Waiting ─► Started ─► Done
 *        │          └─────► Superseded    the spec changed meanwhile, so it proves nothing
 *        └─► Withdrawn
 */
#include <inttypes.h>

#include "drover/budget.h"
#include "drover/scan.h"
#include "worker/ops/ops.h"

#define PARTIAL_PATIENCE (1 * MINUTES)

static bool is_in(const json_t *disruption, const char *state)
{
    return equal(string_at(disruption, "state"), state);
}

static void become(struct pass *p, const char *state)
{
    p->disruption = keep(p->cluster, json_deep_copy(p->disruption));
    json_put(p->disruption, json_string(state), "state");
}

static json_t *now_text(const struct pass *p)
{
    return json_string(keep_text(p->cluster, format_time(p->now.unix_time)));
}

struct standing {
    int count;         /* of the rollouts that select the cluster */
    const char *first; /* by name, so that every worker says the same */
    bool is_permitted, has_failed;
    millis held_since_unix; /* of some permit for the present request; 0: none */
};

static struct standing find_standing(struct pass *p, const struct budget_book *book)
{
    const struct cluster *cluster = p->cluster;
    struct span labels = scan_at(span_of(p->tenant->resource->text), "metadata", "labels");
    struct standing standing = { .is_permitted = true };
    each_field(name, rollout, book->rollouts) {
        if (!budget_selects(book, name, cluster->namespace, labels))
            continue;
        const json_t *permit = json_at(rollout, "status", "permits", cluster->uid);
        if (!standing.first || strcmp(name, standing.first) < 0)
            standing.first = name;
        bool is_held =
            permit && equal(string_at(permit, "request"), string_at(p->disruption, "id"));
        if (is_held)
            parse_time(string_at(permit, "since"), &standing.held_since_unix);
        standing.is_permitted &= is_held;
        standing.has_failed |= is_in(permit, "Failed");
        standing.count++;
    }
    return standing;
}

/* A permit is for one spec. Canaries stand for the clusters that ask for the same change. */
static void ask(struct pass *p)
{
    const struct cluster *cluster = p->cluster;
    if (is_in(p->disruption, "Waiting") &&
        integer_at(p->disruption, "generation") == cluster->generation)
        return;
    p->disruption = keep(
        cluster,
        json_make("{id: %s, state: Waiting, change: %s %s, generation: %ld, since: %p}",
                  textf(cluster, "%" PRId64, p->tenant->resource->version),
                  equal(cluster->wanted.text, cluster->release.text) ? "restart on" : "upgrade to",
                  cluster->wanted.image, cluster->generation, now_text(p)));
}

enum verdict require_permit(struct pass *p)
{
    const struct budget_book *book = p->environment->budgets;
    if (!book || !p->formed || p->paused || is_in(json_at(p->status, "disruption"), "Started"))
        return STEP_DONE;
    if (book->trouble) {
        p->wants_permit = true;
        return pass_wait(p, REASON_PERMIT, "the DroverRollouts cannot be read: %s", book->trouble);
    }
    struct standing standing = find_standing(p, book);
    if (!standing.count)
        return STEP_DONE;
    /* A cluster that is unwell already would take a place, and then count as a failure. */
    if (!is_healthy(&p->health) && !standing.has_failed)
        TRY(require_healthy(p));

    p->wants_permit = true;
    /* With only some of its permits it would hold those places in vain. A new request ends them. */
    if (!standing.is_permitted && standing.held_since_unix &&
        pass_has_come(p, standing.held_since_unix + PARTIAL_PATIENCE))
        become(p, "Withdrawn");
    if (!is_in(p->disruption, "Started"))
        ask(p);
    standing = find_standing(p, book);
    if (!standing.is_permitted && !standing.has_failed)
        return pass_wait(p, REASON_PERMIT, "the %s waits for a permit from DroverRollout %s%s",
                         equal(p->cluster->wanted.text, p->cluster->release.text) ? "restart"
                                                                                  : "upgrade",
                         standing.first, standing.count > 1 ? " and others" : "");
    become(p, "Started");
    json_put(p->disruption, now_text(p), "since");
    return pass_await_reply(p, "recording its permit"); /* Report stores it */
}

void close_disruption(struct pass *p)
{
    if (p->writing || p->blocker.is_passing || (p->is_attached && !p->health.current))
        return;
    if (is_in(p->disruption, "Waiting") && !p->wants_permit)
        become(p, "Withdrawn");
    bool is_same = integer_at(p->disruption, "generation") == p->cluster->generation;
    bool is_well =
        !p->blocker.reason && (is_healthy(&p->health) || true_at(p->cluster->spec, "hibernate"));
    bool ends = is_in(p->disruption, "Started") && is_well;
    /* A canary's soak is judged by this. */
    bool turns =
        is_in(p->disruption, "Done") && is_same && is_well == true_at(p->disruption, "ill");
    if (!ends && !turns)
        return;
    become(p, is_same ? "Done" : "Superseded");
    json_put(p->disruption, now_text(p), "since");
    json_put(p->disruption, is_well ? NULL : json_true(), "ill");
}
