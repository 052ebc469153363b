/* Pod templates: the engine's, over the shared defaults, under the user's overrides. */
#pragma once

#include "worker/pass/pass.h"

/*
 * Annotated with a hash of all that the pod reads only when it starts, so a pod is out of date when
 * its annotation differs. `member` is NULL for a StatefulSet.
 */
struct outcome build_pod_template(struct pass *p, const struct component *c,
                                  const struct member *member, json_t **template);

/* Gives a pod and each of its containers what they leave out: image, limits, Pod Security. */
void harden_pod(const struct component *c, json_t *template);

/* For an engine's `pod` hook. */
json_t *container_resources(const struct component *c); /* defaults under spec's `resources` */
double memory_limit(const struct component *c);         /* in bytes */
json_t *field_variable(const char *name, const char *field_path);
json_t *http_probe(const char *path, int port, bool tls, int period_seconds, int failures);
json_t *tcp_probe(int port, int period_seconds, int failures);
json_t *identity_variable(const struct cluster *cluster, const char *name, const char *key);
json_t *secret_volume(const char *name, const char *secret, json_t *items); /* stolen; NULL: all */
json_t *claim_volume(const char *name, const struct member *m);
json_t *apart_from(json_t *labels); /* a term of anti-affinity; steals them */

/* The first one. The other two change it, and steal; a NULL volume changes nothing. */
json_t *main_container_of(const json_t *pod);
void add_variables(json_t *pod, json_t *variables);
void mount_read_only(json_t *pod, json_t *volume, const char *path);
