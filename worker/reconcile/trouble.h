/* What is wrong with a cluster besides its blocker: for `kubectl get` and `drover status`. */
#pragma once

#include "drover/json.h"

struct pass;

/* An array of {reason, message}, from a stored status. The caller frees it. */
json_t *status_troubles(const json_t *status, millis now_unix);

/* For a pass's report: sets the condition CertificatesValid, and words status.waitingFor. */
void judge_expiry(struct pass *p);
json_t *describe_wait(struct pass *p, const json_t *status);

/* status.degradedSince, or NULL. A condition keeps no time for a change of its reason. */
json_t *degraded_since(struct pass *p, const json_t *status);
