/*
 * All rollouts at once. A cluster gets the permits of all its rollouts or none, so that no two
 * clusters can each hold what the other needs.
 */
#include "coordinator/rollouts/ledger.h"
#include "drover/scan.h"

struct plan {
    const struct budget_book *book;
    struct ledger *ledgers;
    size_t ledger_count;
    struct applicant *applicants;
    size_t applicant_count;
};

#define each_ledger(ledger, plan)                                                                  \
    for (struct ledger * (ledger) = (plan)->ledgers;                                               \
         (ledger) < (plan)->ledgers + (plan)->ledger_count; (ledger)++)

static bool selects(const struct plan *plan, const struct ledger *ledger,
                    const struct resource *cluster)
{
    struct span labels = scan_at(cluster->text, "metadata", "labels");
    return equal(ledger->name, BUILT_IN_ROLLOUT)
               ? !budget_any_selects(plan->book, cluster->namespace, labels)
               : budget_selects(plan->book, ledger->name, cluster->namespace, labels);
}

static bool governs(const struct plan *plan, const struct ledger *ledger,
                    const struct applicant *applicant)
{
    return (applicant->is_unasked || !equal(ledger->name, BUILT_IN_ROLLOUT)) &&
           selects(plan, ledger, applicant->cluster);
}

static char *text_of(struct span value)
{
    char *text = scan_string(value);
    return text ? text : xstrdup("");
}

static void survey(struct plan *plan, const struct resource *cluster, json_t *found)
{
    auto_free char *uid = text_of(scan_at(cluster->text, "metadata", "uid"));
    each_ledger(ledger, plan) {
        if (selects(plan, ledger, cluster))
            ledger_count(ledger, cluster);
        if (json_at(ledger->permits, uid)) {
            json_put(found, json_true(), uid);
            ledger_review(ledger, uid, cluster);
        }
    }
    struct span disruption = scan_at(cluster->text, "status", "disruption");
    if (scan_is(scan_at(disruption, "state"), "Waiting"))
        plan->applicants[plan->applicant_count++] =
            (struct applicant){ cluster,
                                TAKE(uid),
                                text_of(scan_at(disruption, "id")),
                                text_of(scan_at(disruption, "change")),
                                text_of(scan_at(disruption, "since")),
                                text_of(scan_at(cluster->text, "metadata", "creationTimestamp")),
                                span_is(scan_at(disruption, "unasked"), "true") };
}

static int by_age(const void *a, const void *b)
{
    const struct applicant *one = a, *other = b;
    int order = strcmp(one->created, other->created);
    return order ? order : strcmp(one->uid, other->uid);
}

static int by_request(const void *a, const void *b)
{
    const struct applicant *one = a, *other = b;
    int order = strcmp(one->since, other->since);
    return order ? order : strcmp(one->uid, other->uid);
}

static bool holds_any(const struct plan *plan, const struct applicant *applicant)
{
    each_ledger(ledger, plan)
        if (ledger_has_permit(ledger, applicant))
            return true;
    return false;
}

static bool is_doubted(const struct plan *plan, const struct applicant *applicant)
{
    each_ledger(ledger, plan)
        if (halts_doubt(&ledger->halts, applicant->change) && governs(plan, ledger, applicant))
            return true;
    return false;
}

/* Its worker goes on without asking. */
static bool has_failed(const struct plan *plan, const struct applicant *applicant)
{
    each_ledger(ledger, plan)
        if (equal(string_at(ledger->permits, applicant->uid, "state"), "Failed") &&
            governs(plan, ledger, applicant))
            return true;
    return false;
}

static bool goes_in_turn(const struct plan *plan, const struct applicant *applicant)
{
    each_ledger(ledger, plan)
        if (ledger_prefers_others(ledger, applicant) && governs(plan, ledger, applicant))
            return false;
    return true;
}

static void consider(struct plan *plan, const struct applicant *applicant)
{
    bool may_go = true;
    if (has_failed(plan, applicant))
        return;
    each_ledger(ledger, plan)
        if (governs(plan, ledger, applicant))
            may_go &= ledger_is_open(ledger, applicant) &&
                      (ledger_has_permit(ledger, applicant) || ledger_has_room(ledger, applicant));
    each_ledger(ledger, plan) {
        if (!governs(plan, ledger, applicant) || ledger_has_permit(ledger, applicant))
            continue;
        if (may_go)
            ledger_permit(ledger, applicant);
        else
            ledger_defer(ledger, applicant);
    }
}

/* Considers those that are left and that `goes` picks; NULL picks all. */
static void admit_round(struct plan *plan,
                        bool (*goes)(const struct plan *, const struct applicant *))
{
    for (size_t i = 0; i < plan->applicant_count; i++) {
        struct applicant *applicant = &plan->applicants[i];
        if (applicant->is_considered || (goes && !goes(plan, applicant)))
            continue;
        applicant->is_considered = true;
        consider(plan, applicant);
    }
}

static void admit(struct plan *plan)
{
    qsort(plan->applicants, plan->applicant_count, sizeof(*plan->applicants), by_age);
    admit_round(plan, is_doubted);
    qsort(plan->applicants, plan->applicant_count, sizeof(*plan->applicants), by_request);
    /* Rollouts are written one by one, so a cluster may have only some permits. It goes first. */
    admit_round(plan, holds_any);
    admit_round(plan, goes_in_turn);
    admit_round(plan, NULL);
}

static void plan_free(struct plan *plan)
{
    for (size_t i = 0; i < plan->applicant_count; i++) {
        free(plan->applicants[i].uid);
        free(plan->applicants[i].id);
        free(plan->applicants[i].change);
        free(plan->applicants[i].since);
        free(plan->applicants[i].created);
    }
    free(plan->applicants);
    free(plan->ledgers);
}

json_t *plan_rollouts(const struct budget_book *book, const struct resource *const *clusters,
                      size_t count, millis now_unix)
{
    CLEANUP(plan_free)
    struct plan plan = {
        .book = book,
        .ledgers = xcalloc(json_object_size(book->rollouts) + 1, sizeof(struct ledger)),
        .applicants = xcalloc(count + 1, sizeof(struct applicant)),
    };
    each_field(name, rollout, book->rollouts)
        plan.ledgers[plan.ledger_count++] = ledger_open(book, name, now_unix);

    json_auto_t *found = json_object();
    for (size_t i = 0; i < count; i++)
        survey(&plan, clusters[i], found);
    each_ledger(ledger, &plan) {
        json_auto_t *permits = json_copy(ledger->permits);
        each_field(uid, permit, permits)
            if (!json_at(found, uid))
                ledger_review(ledger, uid, NULL);
        ledger_judge(ledger);
    }
    admit(&plan);

    json_t *statuses = json_object();
    each_ledger(ledger, &plan)
        json_put(statuses, ledger_close(ledger), ledger->name);
    return statuses;
}
