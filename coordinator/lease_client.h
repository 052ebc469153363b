/* Carries a coordinator's requests for the Lease, and tells it of answers and of changes. */
#pragma once

#include "coordinator/core/coordinator.h"
#include "drover/kube.h"
#include "drover/loop.h"

/* It starts `step` whenever the coordinator has learnt something. */
struct lease_client;
struct lease_client *lease_client_new(struct kube_client *client, const char *namespace,
                                      struct coordinator *coordinator, struct timer *step);
void lease_client_free(struct lease_client *leases);

/* As coordinator_io.request. */
void lease_client_request(struct lease_client *leases, uint64_t id, enum lease_verb verb,
                          const struct lease *lease, const struct shard_map *map);

bool lease_client_has_read(const struct lease_client *leases);
