/* The parts of backups that the stages use, and engines do not. */
#pragma once

#include "worker/backup/backup.h"
#include "worker/ops/internal.h"

struct outcome step_find_backup(struct pass *p, const struct component *none);
void back_up(struct pass *p); /* a stage of its own: it never makes a cluster less than Ready */

struct backup_job backup_job_begin(struct pass *p, const struct store_spec *s3,
                                   const char *location);
const json_t *backup_job_pod(const struct backup_job *job);

/* "lacks 2 files that ...: /a, /b", from a Job's result. NULL if the backup is whole. */
const char *describe_lack(const json_t *result);

/* Waits, with MissingReference, unless the Job would find its image and its Secrets. */
struct outcome require_means(struct pass *p, const struct store_spec *s3, uint64_t *digest);

void schedule_follow(struct pass *p, json_t *state);
bool schedule_take_slot(struct pass *p, json_t *state);
void schedule_expect_next(struct pass *p, json_t *state, millis last_duration);
