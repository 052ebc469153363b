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

/* A volume named <name>-tls with ca.crt, tls.crt and tls.key; NULL without TLS. */
json_t *certificate_volume(const struct cluster *cluster, const struct certificate *certificate);

/* The main container needs this in its `env`, and /bin/sh and date in its image. */
json_t *guard_variable(void);

/* Like pass_exec, but the command starts only in the pod that the pass saw, and within a minute. */
struct outcome pass_guarded_exec(struct pass *p, const struct member *member,
                                 const struct exec_call *call, const struct answer **answer);
