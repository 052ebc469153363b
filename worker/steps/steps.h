/* The steps that engines share. Each fits a row of an engine's table. */
#pragma once

#include "worker/pass/pass.h"

/* Once for the cluster. */
struct outcome step_certificates(struct pass *p, const struct component *none);
struct outcome step_client_secret(struct pass *p, const struct component *none);

/* Once for each component of a role. */
struct outcome step_peer_service(struct pass *p, const struct component *c);
struct outcome step_client_service(struct pass *p, const struct component *c);
struct outcome step_config_map(struct pass *p, const struct component *c);
struct outcome step_statefulset(struct pass *p, const struct component *c);
struct outcome step_pod_groups(struct pass *p, const struct component *c); /* bare pods, claims */
struct outcome step_disruption_budget(struct pass *p, const struct component *c);
struct outcome step_pods_ready(struct pass *p, const struct component *c);   /* minReady of them */
struct outcome step_pods_running(struct pass *p, const struct component *c); /* likewise */

/* Waits, saying why this member's pod is not Ready. */
struct outcome wait_for_pod(struct pass *p, const struct member *member);
struct outcome wait_for_all_pods(struct pass *p); /* of every active member */

json_t *selector_of(const struct component *c);
