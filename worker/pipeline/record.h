/*
 * The record: what exists, as opposed to what is wanted. It is JSON under the key `record` of
 * Secret N-identity, so that it outlives the resource together with the disks that it describes.
 *
 *   format, engine, revision, tlsDisabled, token
 *   domain                       of its pods' names, which the database may have stored
 *   version, image               the release that pods are built for
 *   initialised, databaseId
 *   components: {C: {role, spec, storage, stopped, next,
 *                    members: [{ordinal, state, move, id, previousId, claim, restart, ...}]}}
 *   restore                      see worker/backup/backup.h
 *   facts                        the engine's own
 *
 * Converge builds from the record. To change it, edit p->cluster->record and return record_save().
 */
#pragma once

#include "worker/pipeline/pass.h"

#define RECORD_KEY "record"
#define RECORD_FORMAT 1
#define LARGEST_KEPT_SPEC (16 << 10)

/*
 * A builder whose output changes must keep the old output for `cluster->revision` below the new
 * number. A cluster moves on only when its pods restart anyway, so upgrading Drover restarts none.
 * The exception is a safety revision (struct engine), which has a procedure of its own.
 */
#define BUILDER_REVISION 2
#define ANNOTATION_REVISION "drover.dev/revision" /* on pods that have a safety revision */

int safety_revision_of(const struct cluster *cluster); /* 0: none concerns it */
bool lacks_safety_revision(const struct cluster *cluster);
int revision_after_restart(const struct cluster *cluster); /* of one for a new release */

const struct child *find_identity(const struct pass *p);
const struct child *find_pod(const struct pass *p, const struct component *c, const char *name);

enum verdict require_known_format(struct pass *p, const json_t *record);

/* Joins the cluster with its record, or with a new one if it has no identity yet. */
enum verdict record_attach(struct pass *p);

/* `secrets` (stolen; may be NULL) changes other keys of N-identity too; a null value removes one.
 */
enum verdict record_save(struct pass *p);
enum verdict record_save_with(struct pass *p, json_t *secrets);

/* Marks the database initialised, for good. Done if it already was. */
enum verdict record_initialised(struct pass *p);

/* Takes the ids of the database, its members and their claims from a healthy answer. */
bool record_learn(struct pass *p);

#define FACT_NAMESPACE_IDS "namespaceIds" /* {user, group} of its pods, if not the engine's */

/* The engine's own notes. Setting one steals `value` (NULL removes it); done if it is so already.
 */
const json_t *record_fact(const struct cluster *cluster, const char *key);
enum verdict record_set_fact(struct pass *p, const char *key, json_t *value);

/* These only edit the record in memory. */
json_t *record_add_member(const struct component *component, enum member_state state);
void record_set_state(const struct member *member, enum member_state state);
void record_set_id(const struct member *member, const char *id); /* saved with its next state */
void record_remove_member(const struct member *member);
void record_reset_members(const struct component *component); /* as many as the spec wants */
void record_remember_pool(const struct component *component);
void record_adopt_release(struct cluster *cluster, const struct release *release);

const char *member_state_name(enum member_state state);
const char *identity_value(struct pass *p, const char *key); /* NULL if it has none */
json_t *encode_secret_data(const json_t *plain);
