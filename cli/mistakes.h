/* Reports the mistakes of manifests (worker/model/mistakes.h) with file and line. */
#pragma once

#include "cli/manifest.h"
#include "worker/model/mistakes.h"

/* `found` is from spec_mistakes. What the live cluster has too, in `known`, is only a warning. */
void report_mistakes(struct manifests *manifests, const struct manifest *about, const json_t *found,
                     const json_t *known);

/* The same for every DroverCluster, each compared with its live self. */
void report_new_mistakes(struct invocation *call, struct manifests *manifests);
