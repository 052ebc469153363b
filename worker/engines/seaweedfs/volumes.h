/* What the files about volumes and their copies share. */
#pragma once

#include "worker/engines/seaweedfs/seaweedfs.h"

/* ---- volume_survey.c ---- */

const struct member *seaweed_server_at(const struct cluster *cluster, const char *address);

/* Adds what only Drover knows: each server's node, and that a leaving one takes no copies. */
void seaweed_annotate(const struct cluster *cluster, struct topology *topology);

/* The leader's topology with every server's own account. The caller frees it, done or not. */
struct outcome seaweed_survey(struct pass *p, struct topology *topology);

/* ---- volume_orders.c: what is done to copies. Ids are decimal text. ---- */

enum seaweed_order { ORDER_SEAL, ORDER_UNSEAL, ORDER_DELETE };

/* `copies` is [{id, member}]. Done once every server has obeyed. */
struct outcome seaweed_order(struct pass *p, enum seaweed_order order, const json_t *copies);

/* Runs the admin shell in a Job. Always waits: the caller stops asking once the goal is reached. */
struct outcome seaweed_run_shell(struct pass *p, const char *name, const char *commands,
                                 millis deadline, const char *what_remains);

/* Likewise, but once only: done when the Job has run. */
struct outcome seaweed_try_shell(struct pass *p, const char *name, const char *commands,
                                 millis deadline);

#define SEAWEED_COPY_JOB "copy"
#define SEAWEED_COMPARE_JOB "compare"

enum likeness { COPIES_DIFFER, COPIES_MENDED, COPIES_SAME };

/*
 * In a Job, gives each writable copy of `volumes` ({id: volume}) the entries and deletions of the
 * others, and compares their indexes afterwards. `log` is for the two functions below.
 */
struct outcome seaweed_compare(struct pass *p, const json_t *volumes, const char **log);
enum likeness seaweed_likeness(const char *log, const char *id, const json_t *volume);
struct outcome seaweed_compare_again(struct pass *p, const json_t *volumes, const char *log);
json_t *seaweed_fit_comparison(struct pass *p,
                               const json_t *volumes); /* those that one Job can report */

/* ---- volume_moves.c ---- */

/*
 * Restores missing copies, finishes moves that were begun, and moves the volumes of `leaver` (may
 * be NULL), but for replicated ones that were made since it began to leave.
 */
struct outcome seaweed_move_volumes(struct pass *p, const struct member *leaver);

/* Likewise without a leaver. It also mends copies that differ, and parts those on one node. */
struct outcome seaweed_tidy_volumes(struct pass *p);
bool seaweed_is_untidy(const struct cluster *cluster, const struct topology *topology);
bool seaweed_has_chores(struct pass *p); /* by p->health */

/* ---- volume_mending.c ---- */

/* Those that p->health calls `mendable`, if the survey agrees. It may edit and save the ledger. */
struct outcome seaweed_mend_volumes(struct pass *p, const struct topology *topology,
                                    json_t *ledger);

/* ---- volume_ledger.c: what the record keeps of moves ---- */

#define SEAWEED_LEDGER "volumeMoves"

json_t *seaweed_ledger(const struct pass *p);                       /* a copy, to edit */
struct outcome seaweed_save_ledger(struct pass *p, json_t *ledger); /* always waits */
void seaweed_enter_turn(struct pass *p); /* answers and Jobs from before a save no longer count */
struct outcome seaweed_rest(struct pass *p, json_t *ledger); /* saves it, with a failure more */
bool seaweed_is_resting(struct pass *p);
void seaweed_start_seal_clock(const struct pass *p, json_t *entry, const json_t *volume);
bool seaweed_has_expired_seals(struct pass *p);
struct outcome seaweed_lift_seals(struct pass *p);

/* ---- volume_health.c ---- */

struct outcome seaweed_judge_volumes(struct pass *p, const json_t *directory,
                                     struct topology *topology, struct health *health);

/* ---- volume_losses.c ---- */

/* Reports volumes that no listed server has; `facts.holdings` is set if the record should change.
 */
struct outcome seaweed_judge_losses(struct pass *p, const struct topology *topology,
                                    struct health *health);

/* ---- health.c and facts.c ---- */

void seaweed_warn(struct pass *p, struct health *health, const char *pattern, ...) PRINTF(3, 4);
bool seaweed_is_short_of_copies(const struct cluster *cluster);
