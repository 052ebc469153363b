/*
 * Tells a worker's successor in the same pod which cluster's pass the worker died in.
 *
 * A pass that crashes leaves a note in /dev/shm, which outlives a container. SIGKILL gives no such
 * chance, so a pass also leaves one for as long as it runs past SUSPECT_AFTER. Filling a worker's
 * memory takes longer than that and an ordinary pass less, so an ordinary kill blames nobody. Both
 * times are of the CPU, so that a frozen or starved worker blames nobody either.
 */
#pragma once

#include "drover/wire.h"

#define SUSPECT_AFTER ((millis)50)
#define LONGEST_PASS ((SANITIZED ? 20 : 5) * SECONDS) /* then the worker ends itself */

/* `worker` must be the same after a restart. Returns whether the last one left a note. */
bool pass_watchdog_start(uint64_t worker, struct death *death);

void pass_watchdog_begin(const char *namespace, const char *name, uint64_t edition);
void pass_watchdog_end(void);
