/* Keeps a store up to date: one list and watch for each fed kind, across all namespaces. */
#pragma once

#include "coordinator/core/store.h"
#include "drover/kube.h"
#include "drover/loop.h"

/* It starts `step` whenever the store may have changed. */
struct resource_watch;
struct resource_watch *resource_watch_new(struct kube_client *client, struct store *store,
                                          struct timer *step);
void resource_watch_free(struct resource_watch *resources);
