/*
 * Backups and restores. Data moves only in Jobs, whose containers are `drover mover` (see
 * mover/order.h) and the engine's own tools.
 *
 * A backup is promised in status.backup.running before its Job is made, so that it runs once
 * whichever workers come and go. A restore is in the record, since it describes the disks:
 *
 *   restore: {source, backup, lack, done}
 *
 * `source` is spec.restore.location, `backup` what that was found to mean, `lack` its missing
 * files.
 */
#pragma once

#include "worker/pass/pass.h"

#define SCRATCH "/scratch"
#define REASON_BACKUP "AwaitingBackup"
#define REASON_BACKUP_FAILED "BackupFailed"

/* The pod of a Job that is being put together. Its containers run in the order of their adding. */
struct errand {
    struct pass *pass;
    const json_t *s3;
    const char *location;
    json_t *pod;
};

struct backup_ops {
    const char *content;  /* of mover/contents.h, or "engine" for files that the database writes */
    const char *verified; /* what `verify` proves: "Restore" or "Digests" */
    const char *caveat;   /* said with each success; may be NULL */

    /* Adds what comes between `begin` and `commit`. */
    void (*save)(struct errand *, bool verify);
    void (*load)(struct errand *);
    const char *(*why_not_restorable)(const struct cluster *); /* NULL, or its result: it is */
    const char *(*why_not_now)(const struct cluster *); /* NULL, or its result: one may be taken */
    /* The uid of a disk whose loss leaves the database empty but serving. NULL, or its result:
     * none. */
    const char *(*sole_disk)(const struct cluster *);
    bool founds_alone; /* one member's disk is restored before any pod runs; the others then join */
};

/* `order` is stolen, and has at least its steps. Both return the container, for errand_mount. */
json_t *errand_move(struct errand *errand, const char *name, json_t *order);
json_t *errand_run(struct errand *errand, const char *name, json_t *container); /* engine's image */

/* `volume` is stolen, and may be NULL. */
void errand_mount(struct errand *errand, json_t *container, json_t *volume, const char *path);
json_t *errand_mount_tls(struct errand *errand, json_t *container, const struct certificate *);
const char *errand_id(const struct errand *errand); /* of the backup; safe in a command */

/* For an engine's table: where a restore loads its data. Nothing after it runs until it has. */
enum verdict step_restore(struct pass *p, const struct component *none);

/* ---- For the pipeline ---- */

bool check_backup_spec(const struct cluster *cluster, struct error *error);
bool is_restoring(const struct cluster *cluster);

/* What stops pods lets a backup under way end first. None starts while a component is stopped. */
bool is_backing_up(const struct pass *p);
enum verdict await_backup(struct pass *p); /* waits, and says so, while is_backing_up */

/* With spec.backup, done once a whole backup has been taken for the upgrade that is wanted. */
enum verdict require_backup_before_upgrade(struct pass *p);

void restore_limit_members(struct pass *p);
enum verdict step_find_backup(struct pass *p, const struct component *none);
void back_up(struct pass *p); /* a stage of its own: it never makes a cluster less than Ready */

/* ---- Inside ---- */

struct errand errand_begin(struct pass *p, const json_t *s3, const char *location);
const json_t *errand_pod(const struct errand *errand);

/* "lacks 2 files that ...: /a, /b", from a Job's result. NULL if the backup is whole. */
const char *describe_lack(struct pass *p, const json_t *result);

/* Waits, with MissingReference, unless the Job would find its image and its Secrets. */
enum verdict require_means(struct pass *p, const json_t *s3, uint64_t *digest);

void upgrade_follow(struct pass *p, json_t *state);
bool upgrade_wants_backup(struct pass *p, const json_t *state);

void schedule_follow(struct pass *p, json_t *state);
bool schedule_take_slot(struct pass *p, json_t *state);
void schedule_expect_next(struct pass *p, json_t *state, millis last_duration);
