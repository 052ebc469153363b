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
#define PENDING "RestartPending"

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

/* What a permit is wanted for. */
struct wish {
    const char *noun;   /* for people */
    const char *change; /* canaries stand for the clusters that ask for the same */
    bool is_unasked;
};

struct standing {
    int count;         /* of the rollouts that govern the wish */
    const char *first; /* by name, so that every worker says the same */
    bool is_permitted, has_failed;
    millis held_since_unix; /* of some permit for the present request; 0: none */
};

static void weigh(struct pass *p, const char *rollout, struct standing *standing)
{
    const json_t *permit =
        json_at(p->environment->budgets->rollouts, rollout, "status", "permits", p->cluster->uid);
    if (!standing->first || strcmp(rollout, standing->first) < 0)
        standing->first = rollout;
    bool is_held = permit && equal(string_at(permit, "request"), string_at(p->disruption, "id"));
    if (is_held)
        parse_time(string_at(permit, "since"), &standing->held_since_unix);
    standing->is_permitted &= is_held;
    standing->has_failed |= is_in(permit, "Failed");
    standing->count++;
}

static struct standing find_standing(struct pass *p, const struct wish *wish)
{
    const struct budget_book *book = p->environment->budgets;
    struct span labels = scan_at(span_of(p->tenant->resource->text), "metadata", "labels");
    struct standing standing = { .is_permitted = true };
    each_field(name, rollout, book->rollouts)
        if (budget_selects(book, name, p->cluster->namespace, labels))
            weigh(p, name, &standing);
    if (!standing.count && wish->is_unasked)
        weigh(p, BUILT_IN_ROLLOUT, &standing); /* the leader creates it if need be */
    return standing;
}

static bool is_waiting(const struct pass *p)
{
    return is_in(p->disruption, "Waiting") &&
           integer_at(p->disruption, "generation") == p->cluster->generation;
}

static bool is_about(const json_t *disruption, const struct wish *wish)
{
    return true_at(disruption, "unasked") == wish->is_unasked &&
           (!wish->is_unasked || equal(string_at(disruption, "change"), wish->change));
}

/* A permit is for one spec and one change. */
static void ask(struct pass *p, const struct wish *wish)
{
    const struct cluster *cluster = p->cluster;
    if (is_waiting(p) && is_about(p->disruption, wish))
        return;
    p->disruption = keep(
        cluster,
        json_make("{id: %s, state: Waiting, change: %s, unasked: %p, generation: %ld, since: %p}",
                  textf(cluster, "%" PRId64, p->tenant->resource->version), wish->change,
                  wish->is_unasked ? json_true() : NULL, cluster->generation, now_text(p)));
}

static enum verdict obtain(struct pass *p, const struct wish *wish)
{
    const struct budget_book *book = p->environment->budgets;
    if (book->trouble) {
        p->wants_permit = true;
        return pass_wait(p, REASON_PERMIT, "the DroverRollouts cannot be read: %s", book->trouble);
    }
    struct standing standing = find_standing(p, wish);
    if (!standing.count)
        return STEP_DONE;
    /* A cluster that is unwell already would take a place, and then count as a failure. */
    if (!is_healthy(&p->health) && !standing.has_failed) {
        if (wish->is_unasked)
            return pass_wait(p, REASON_PERMIT, "the %s waits until the cluster is healthy",
                             wish->noun);
        TRY(require_healthy(p));
    }

    p->wants_permit = true;
    /* With only some of its permits it would hold those places in vain. A new request ends them. */
    if (!standing.is_permitted && standing.held_since_unix &&
        pass_has_come(p, standing.held_since_unix + PARTIAL_PATIENCE))
        become(p, "Withdrawn");
    if (!is_in(p->disruption, "Started"))
        ask(p, wish);
    standing = find_standing(p, wish);
    if (!standing.is_permitted && !standing.has_failed)
        return pass_wait(p, REASON_PERMIT, "the %s waits for a permit from DroverRollout %s%s",
                         wish->noun, standing.first, standing.count > 1 ? " and others" : "");
    become(p, "Started");
    json_put(p->disruption, now_text(p), "since");
    return pass_await_reply(p, "recording its permit"); /* Report stores it */
}

static bool is_exempt(const struct pass *p)
{
    return !p->environment->budgets || !p->formed || p->paused;
}

enum verdict require_permit(struct pass *p)
{
    const struct cluster *cluster = p->cluster;
    if (is_exempt(p) || is_in(json_at(p->status, "disruption"), "Started"))
        return STEP_DONE;
    bool upgrades = !equal(cluster->wanted.text, cluster->release.text);
    const char *change =
        textf(cluster, "%s %s", upgrades ? "upgrade to" : "restart on", cluster->wanted.image);
    return obtain(p, &(struct wish){ upgrades ? "upgrade" : "restart", change });
}

/* A cluster has one request at a time. A user's displaces one that nobody asked for. */
static enum verdict obtain_in_turn(struct pass *p, const struct wish *wish)
{
    if ((is_waiting(p) || is_in(p->disruption, "Started")) && !is_about(p->disruption, wish))
        return pass_wait(p, REASON_PERMIT, "the %s comes after the %s", wish->noun,
                         string_at(p->disruption, "change") ? string_at(p->disruption, "change")
                                                            : "restart");
    return obtain(p, wish);
}

enum verdict require_unasked_permit(struct pass *p, const char *change, millis latest_unix)
{
    const struct cluster *cluster = p->cluster;
    const struct wish wish = { change, textf(cluster, "%s on %s", change, cluster->release.image),
                               .is_unasked = true };
    const json_t *stored = json_at(p->status, "disruption");
    bool has_deadline = latest_unix != NEVER;
    /* A renewal may share any restart. A new kind of pod needs its own canary. */
    if (is_exempt(p) || (is_in(stored, "Started") && (has_deadline || is_about(stored, &wish))) ||
        (has_deadline && pass_has_come(p, latest_unix)))
        return STEP_DONE;

    struct blocker before = p->blocker;
    enum verdict verdict = obtain_in_turn(p, &wish);
    if (verdict != STEP_WAIT || !equal(p->latest.reason, REASON_PERMIT))
        return verdict;
    /* The spec is in effect, so the cluster stays Ready. */
    p->blocker = before;
    const char *limit = has_deadline ? keep_text(cluster, format_time(latest_unix)) : NULL;
    if (!json_at(p->conditions, PENDING) && p->health.current)
        pass_condition(p, PENDING, true, REASON_PERMIT,
                       textf(cluster, "%s%s%s", p->latest.message, limit ? ", at most until " : "",
                             limit ? limit : ""));
    return verdict;
}

void close_disruption(struct pass *p)
{
    if (p->writing || p->blocker.is_passing || (p->is_attached && !p->health.current))
        return;
    if (status_condition(p->status, PENDING) && !json_at(p->conditions, PENDING))
        pass_condition(p, PENDING, false, "NoneWaiting", "");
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
