/* Caps the CPU of a daemon with a cgroup of its own, of either version. It takes root. */
#pragma once

#include "bench/process.h"

bool cgroups_usable(void);
bool cgroup_cap(struct bench *b, const struct child_process *process, int percent);
void cgroup_release(struct bench *b, const struct child_process *process); /* capped or not */
