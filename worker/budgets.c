/* Gives passes the budgets, and wakes those that a change concerns. */
#include "worker/worker.h"

/* Thousands may wait while permits come and go, so a change of status wakes only their holders. */
static void on_change(void *data, const json_t *rollout)
{
    struct worker *worker = data;
    each_field(uid, permit, json_at(rollout, "status", "permits"))
        if (string_at(permit, "cluster"))
            roster_wake_if_waiting(&worker->roster,
                                   roster_find(&worker->roster, string_at(permit, "cluster")));
    for (struct slot *slot = rollout ? NULL : worker->roster.slots; slot; slot = slot->hh.next)
        roster_wake_if_waiting(&worker->roster, slot);
    worker_poke(worker);
}

void budgets_start(struct worker *worker)
{
    worker->budgets = budget_watch_new(worker->reads, on_change, worker);
    worker->environment.budgets = budget_watch_book(worker->budgets);
}
