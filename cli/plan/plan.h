/* drover plan. It only reads, and makes dry runs. */
#pragma once

#include "cli/api.h"

#include "drover/budget.h"
#include "drover/pipeline.h"

struct planner {
    struct invocation *call;
    struct environment environment;
    struct budget_book book;
    const char *namespace;    /* the manifest's, of the last plan */
    json_t *listed;           /* in it, when first needed: by kind, and then by cluster */
    json_t *changed_rollouts; /* their names */
};

/* Reads the distribution and the rollouts. `rollouts` (an array) are about to be applied. */
bool planner_open(struct planner *planner, const json_t *rollouts);
void planner_close(struct planner *planner);

/*
 * {namespace, name, changes: [field], actions: [{action, why}], rollouts: [name], rejected}; with
 * no action if nothing would happen, and NULL on error. It is quickest a namespace at a time.
 */
json_t *plan_cluster(struct planner *planner, const json_t *manifest);

/* Pure. */
json_t *resource_after_apply(const json_t *live, const json_t *manifest);
json_t *changed_fields(const json_t *before, const json_t *after);
void draw_plan(struct screen *screen, const json_t *whole); /* what -o prints */
