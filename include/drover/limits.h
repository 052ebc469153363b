/* What one tenant may cost a daemon. docs/limits.md has the same numbers, and says why. */
#pragma once

#include "drover/base.h"

#define MOST_SPEC_BYTES (256 << 10)
#define MOST_SPEC_VALUES 20000
#define MOST_SPEC_DEPTH 24
#define MOST_PODS 2500
#define MOST_OBJECT_BYTES (1 << 20) /* of a child as it is rendered, and of what Drover stores */
#define ORDINARY_RESOURCE (8 << 10) /* a longer one is kept without its annotations */

/* Both scan JSON text, and build nothing. The error is "path.of.field: cause". */
bool spec_is_within_limits(struct span spec, struct error *error);
/* A status, a record, or a spec that has been in effect: they have more room. */
bool stored_is_within_limits(const char *name, struct span text, struct error *error);

/*
 * The text that a daemon keeps of a DroverCluster or a DroverOperation. Trimming twice changes
 * nothing. Of a spec that is past a limit, only the short fields stay, and the resource gets
 * `withheld: {message}`. If anything else is past one, the result is a stub.
 */
char *resource_trim(struct span object);

/*
 * A stub has `withheld: {reason, message}`, and its pass only puts those into the status. It has no
 * metadata.name, so that nothing can take it for the whole resource.
 */
char *resource_stub(struct span object, const char *reason, const char *message);
char *resource_quarantine(struct span object);
bool resource_is_stub(struct span text);

/* Changes when the cluster's spec is edited, or the cluster is replaced by a namesake. */
uint64_t resource_edition(struct span object);
