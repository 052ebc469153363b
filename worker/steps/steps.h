/* The steps that engines share. Each fits a row of an engine's table. */
#pragma once

#include "worker/pass/pass.h"

/* The pipeline itself runs these: three before the table, and one after it. */
enum verdict step_search(struct pass *p, const struct component *none);
enum verdict step_identity(struct pass *p, const struct component *none);
enum verdict step_network_policy(struct pass *p, const struct component *none);
enum verdict step_pod_monitor(struct pass *p, const struct component *none);

/* Done once no object of the kind has the cluster's name but another shard's label. */
enum verdict relabel_strays(struct pass *p, enum kind kind);

/* Once for the cluster. */
enum verdict step_certificates(struct pass *p, const struct component *none);
enum verdict step_client_secret(struct pass *p, const struct component *none);

/* Once for each component of a role. */
enum verdict step_peer_service(struct pass *p, const struct component *c);
enum verdict step_client_service(struct pass *p, const struct component *c);
enum verdict step_config_map(struct pass *p, const struct component *c);
enum verdict step_statefulset(struct pass *p, const struct component *c);
enum verdict step_pod_groups(struct pass *p, const struct component *c); /* bare pods, claims */
enum verdict step_disruption_budget(struct pass *p, const struct component *c);
enum verdict step_pods_ready(struct pass *p, const struct component *c);   /* minReady of them */
enum verdict step_pods_running(struct pass *p, const struct component *c); /* likewise */

/* Waits, saying why this member's pod is not Ready. */
enum verdict wait_for_pod(struct pass *p, const struct member *member);
enum verdict wait_for_all_pods(struct pass *p); /* of every active member */

/* Waits if the events of a StatefulSet or Job say why it cannot make a pod; else it is done. */
enum verdict explain_missing_pod(struct pass *p, const struct child *maker, const char *subject);

/*
 * An active member of the role (NULL: of any) to call, Ready if possible; or NULL. Pods that are
 * Ready without an address can never be asked, so a step that finds none is done without recording
 * anything.
 */
const struct member *reachable_member(const struct cluster *cluster, const struct role *role);

json_t *selector_of(const struct component *c);
