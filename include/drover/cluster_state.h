/* All that a worker knows about one cluster name: its resource, children, replies and timers. */
#pragma once

#include "drover/environment.h"
#include "drover/json.h"

struct tenant;

struct tenant *tenant_new(const char *namespace, const char *name);
void tenant_free(struct tenant *tenant);
bool tenant_has_resource(const struct tenant *tenant);
bool tenant_has_unseen_spec(const struct tenant *tenant);       /* its status is of an older one */
bool tenant_is_forming(const struct tenant *tenant);            /* as its last pass found */
bool tenant_is_probed(const struct tenant *tenant);             /* its database has been asked */
bool tenant_has_orphaned_requests(const struct tenant *tenant); /* a pass must fail them */
bool tenant_is_empty(const struct tenant *tenant); /* no resource, operation or child */

/*
 * Facts, as the API server's text (managedFields included, for children), which is only borrowed.
 * Each returns whether a pass is due. One older than what the tenant holds is ignored.
 */
bool tenant_put_resource(struct tenant *tenant, struct span text);
bool tenant_remove_resource(struct tenant *tenant);
bool tenant_put_operation(struct tenant *tenant, struct span text);
bool tenant_remove_operation(struct tenant *tenant, const char *name);
bool tenant_put_child(struct tenant *tenant, enum kind kind, struct span text);
bool tenant_remove_child(struct tenant *tenant, enum kind kind, struct span text);

uint64_t tenant_edition(const struct tenant *tenant); /* see resource_edition */
size_t tenant_weight(const struct tenant *tenant);    /* bytes held of children and references */
void tenant_lighten(struct tenant *tenant);           /* drops what a dry run can stand in for */
/* Forgets children and references. Passes then only report `why`, a constant, until it is NULL. */
void tenant_park(struct tenant *tenant, const char *why);

/* Whether a pass can be put off after a change of that kind: a new cluster's pods are starting. */
bool tenant_can_wait(const struct tenant *tenant, enum kind changed);

/*
 * A snapshot of the feed, or a fresh list of one kind, goes between a begin and an end. Within it
 * an older fact replaces a newer one, since the API server may have been restored from a backup,
 * and the end removes what was not put. No pass may run, nor a blocking request be out, in between.
 */
void tenant_begin_snapshot(struct tenant *tenant);
void tenant_end_snapshot(struct tenant *tenant);
void tenant_begin_list(struct tenant *tenant, enum kind kind);
void tenant_end_list(struct tenant *tenant, enum kind kind);

/* Secrets and ConfigMaps of the namespace that the spec refers to. A NULL name means any. */
bool tenant_has_references(const struct tenant *tenant);
bool tenant_reference_changed(struct tenant *tenant, enum kind kind, const char *name);
