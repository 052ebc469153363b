/*
 * Operations are the only code that deletes a pod or a claim, or changes members or version. These
 * are the parts of them that engines put into their own procedures. A phase that stalls with
 * REASON_REFUSED, having changed nothing, ends its procedure.
 */
#pragma once

#include "worker/pass/pass.h"

bool member_is_outdated(struct pass *p, const struct member *m);
bool sources_are_current(const struct pass *p); /* else no pod counts as outdated yet */

struct outcome phase_roll(struct pass *p); /* restarts every outdated pod, healthy in between */
struct outcome phase_stop_all(struct pass *p);
struct outcome phase_start_all(struct pass *p); /* and waits for the pods */
struct outcome stop_component(struct pass *p, const struct component *c); /* until no pod is left */
struct outcome start_component(struct pass *p, const struct component *c); /* does not wait */
struct outcome restart_pod_now(struct pass *p, const struct member *m); /* if outdated; ungated */

/*
 * An upgrade's table always runs to its end. Until phase_commit, reverting the spec turns the
 * target back to the old release, so the same phases undo it.
 */
struct release upgrade_source(const struct pass *p);
struct release upgrade_target(const struct pass *p);
struct outcome phase_adopt_release(struct pass *p); /* pods are built for the target from here on */
struct outcome phase_commit(struct pass *p);

/* For engine.safety: pods are built for the newest revision from here on. */
struct outcome phase_adopt_revision(struct pass *p);

/* For member_ops.resize, with the component stopped: takes the wanted count in one go. */
const struct component *resized_component(const struct pass *p);
struct outcome phase_adopt_count(struct pass *p);
struct outcome begin_resize(struct pass *p, const struct component *c); /* also to begin anew */

/* For recover_quorum, with the component stopped: gives up every disk but the survivor's. */
struct outcome discard_other_members(struct pass *p, const struct member *survivor);
