/* What the Backup stage shares with Operate in serving a DroverOperation. */
#pragma once

#include "worker/pass/pass.h"

const struct document *oldest_backup_request(struct pass *p); /* that has not ended; or NULL */
const struct document *open_request(const struct pass *p, const char *name,
                                    const char *uid); /* likewise */

/* Marks it Running. Done once the API server confirms that nobody has ended it. */
enum verdict accept_request(struct pass *p, const struct document *request);

/* Done if its status says so already. `more` has further fields for it, and may be NULL. */
enum verdict set_request_phase(struct pass *p, const struct document *request, const char *phase,
                               const char *reason, const char *message, const json_t *more);

/* An operation belongs to the cluster that first answered it, and fails when that is deleted. */
bool has_orphaned_requests(const struct tenant *tenant);
enum verdict end_orphaned_requests(struct pass *p); /* the tenant need not have a resource */
