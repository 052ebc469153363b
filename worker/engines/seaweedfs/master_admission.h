/* When a master that has no data may start. */
#pragma once

#include "drover/engine.h"

/* Makes the pod's command wait, on an empty disk, until the step below lets it go on. */
void seaweed_guard_master(json_t *pod);

struct outcome seaweed_admit_masters(struct pass *p, const struct component *c);
