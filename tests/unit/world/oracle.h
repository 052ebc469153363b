/*
 * What the two oracles share. Each brings a cluster to one spec by two ways, and compares the ends.
 * They know the product only by its stored objects and by what it does to the database.
 *
 * CASE=pattern runs every case whose name matches, in place of a sample. SEED=n varies both.
 */
#pragma once

#include <sys/types.h>

#include "tests/unit/world/world.h"

/* oracle.c */
uint64_t oracle_seed(void);
bool is_sampling(void);
bool is_asked_for(const char *case_name);
const char *engine_of(const struct model *model);

/* A world with a bucket and the Secret `keys` for it. `spec` is borrowed. Nothing has run yet. */
struct world *oracle_world(const struct model *model, const json_t *spec);
void add_secret(struct world *w, const char *name, const json_t *plain);
void leap(struct world *w, millis duration); /* at once, since simulated minutes are dear */
void finish_tidying(struct world *w);

/* A case runs in a copy of the process, so it shares all that came before, and may fail alone. */
pid_t case_fork(void);
_Noreturn void case_exit(void);
bool case_succeeded(pid_t child);
void case_report(const char *case_name); /* how to repeat it */

/* end_state.c */
json_t *end_state(const struct world *w);

/* A line for each difference that has no excuse; NULL if there is none. `excused` (may be NULL) has
 * further patterns of paths, each with its reason. */
char *differences(const json_t *expected, const json_t *actual, const json_t *excused);
