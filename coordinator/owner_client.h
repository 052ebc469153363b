/* Makes the requests of core/ownership.h, and tells the coordinator whether it may grant. */
#pragma once

#include "coordinator/core/coordinator.h"
#include "drover/kube.h"
#include "drover/loop.h"

/* The strings are borrowed. `home` is the namespace of the owner's Lease. */
struct owner_client;
struct owner_client *owner_client_new(struct kube_client *client, const char *fleet,
                                      const char *home, struct coordinator *coordinator,
                                      struct timer *step);
void owner_client_free(struct owner_client *owner);

millis owner_client_step(struct owner_client *owner); /* returns when it is due again */
const char *owner_client_objection(const struct owner_client *owner); /* why not ready, or NULL */
