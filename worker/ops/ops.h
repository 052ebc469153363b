/*
 * The Operate stage: the only code that deletes a pod or a claim, or changes members or version.
 *
 * What must outlive the resource, such as a member's state, is in the record. The journal,
 * status.operation, names what is about to be done; nothing disruptive happens until it is stored.
 *
 *   format, type, startTime
 *   moves: [{member, state, id, claim}]    members that come, go or are replaced
 *   restart: {member, pod}                 the pod to delete next, by uid
 *   calls: ["STEP on MEMBER"]              long calls that may be under way
 *   procedure, phase, request, ...         a table of phases under way, and who asked for it
 */
#pragma once

#include "worker/pass/pass.h"

#define JOURNAL_FORMAT 1

/* A phase that fails with this reason, having changed nothing, ends its procedure. */
#define REASON_REFUSED "Refused"

/* Before Converge builds from the record: mends it where the cluster shows it to be out of date. */
enum verdict step_check_record(struct pass *p, const struct component *none);
void operate(struct pass *p);
json_t *describe_progress(struct pass *p); /* status.progress; NULL if there is none to show */
void close_disruption(struct pass *p);     /* after it, or instead of it */
json_t *forecast(struct pass *p);          /* see pipeline_forecast */

/* ---- For engines' procedures ---- */

/* A procedure's own notes, under `notes` in the journal. Done once the value (stolen) is stored. */
enum verdict journal_note(struct pass *p, const char *key, json_t *value);
const json_t *journal_noted(const struct pass *p, const char *key);

enum verdict phase_roll(struct pass *p); /* restarts every outdated pod, healthy in between */
enum verdict phase_stop_all(struct pass *p);
enum verdict phase_start_all(struct pass *p); /* and waits for the pods */
enum verdict stop_component(struct pass *p,
                            const struct component *c); /* until its pods are gone */
enum verdict start_component(struct pass *p,
                             const struct component *c); /* does not wait for them */
enum verdict restart_pod_now(struct pass *p,
                             const struct member *m); /* ungated, if it is outdated */

/*
 * An upgrade's table always runs to its end. Until phase_commit, reverting the spec turns the
 * target back to the old release, so the same phases undo it.
 */
struct release upgrade_source(const struct pass *p);
struct release upgrade_target(const struct pass *p);
enum verdict phase_adopt_release(struct pass *p); /* pods are built for the target from here on */
enum verdict phase_commit(struct pass *p);

/* For engine.safety: pods are built for the newest revision from here on. */
enum verdict phase_adopt_revision(struct pass *p);

/* For member_ops.resize, with the component stopped: takes the wanted count in one go. */
const struct component *resized_component(const struct pass *p);
enum verdict phase_adopt_count(struct pass *p);

/* For recover_quorum, with the component stopped: gives up every disk but the survivor's. */
enum verdict discard_other_members(struct pass *p, const struct member *survivor);

/* ---- Inside the stage ---- */

bool journal_is_sound(const json_t *journal); /* status can be edited, or restored in part */
json_t *journal_open(struct pass *p);
enum verdict require_journalled(struct pass *p);
void journal_close(struct pass *p); /* drops a journal that has nothing left to say */
enum verdict journal_long_call(struct pass *p, const struct member *m);
void journal_end_long_calls(struct pass *p); /* once no step asks for them */
void enter_operation(struct pass *p, const char *step, const char *subject);
bool in_procedure(const struct pass *p, const char *type); /* NULL: any */

/* Before a restart or an upgrade. Done at once if no DroverRollout selects the cluster. */
enum verdict require_permit(struct pass *p);
/* Before one that nobody asked for, which waits until `latest_unix` at most (NEVER: for ever). */
enum verdict require_unasked_permit(struct pass *p, const char *change, millis latest_unix);
void check_spec_is_safe(struct pass *p); /* else it stalls the pass */
enum verdict follow_spec(struct pass *p);
enum verdict run_moves(struct pass *p, bool may_shrink);
bool is_moving(const struct cluster *cluster);
bool is_replacing(
    const struct cluster *cluster); /* and that has yet to pass the point of no return */
enum verdict plan_replacement(struct pass *p);
enum verdict begin_replacement(struct pass *p, const struct member *m, const char *why,
                               bool is_loss);
enum verdict remove_pod(struct pass *p, const struct child *pod); /* done once it is gone */
enum verdict release_stateless_pods(struct pass *p); /* from nodes that do not confirm their end */
enum verdict roll_overdue_renewals(struct pass *p);  /* even while the spec is refused */
enum verdict restart_sick_pods(struct pass *p);
bool member_is_outdated(struct pass *p, const struct member *m);
bool sources_are_current(const struct pass *p); /* else no pod counts as outdated yet */
enum verdict check_sizes(struct pass *p);
enum verdict grow_claims(struct pass *p);
enum verdict follow_hibernation(struct pass *p);

void begin_procedure(struct pass *p, const char *type, json_t *details);
enum verdict run_procedure(struct pass *p);
const struct phase *procedure_table(const struct pass *p); /* of the one under way, or NULL */
/* One with phases of its own may leave the database unable to take in a member until it ends. */
bool is_in_engines_upgrade(const struct pass *p);
bool wanted_release_is_vetted(const struct cluster *cluster);
enum verdict check_upgrade(struct pass *p);
enum verdict plan_upgrade(struct pass *p);
enum verdict steer_upgrade(struct pass *p);
const struct phase *upgrade_procedure(const struct pass *p);
const struct phase *revision_procedure(const struct engine *engine);
enum verdict plan_revision(struct pass *p);
enum verdict revise_in_sleep(struct pass *p);
void judge_revision(struct pass *p);
enum verdict plan_request(struct pass *p);
enum verdict plan_recovery(struct pass *p);
enum verdict serve_replacement_request(struct pass *p);
enum verdict mark_queued_requests(struct pass *p);
enum verdict finish_request(struct pass *p, const char *failure);
const struct phase *request_procedure(const struct pass *p, const char *type);
extern const struct phase rotate_authorities[], finish_rotation[];
enum verdict plan_rotation(struct pass *p); /* that nobody asked for */
void judge_rotation(struct pass *p);
