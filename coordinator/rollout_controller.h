/* While this coordinator leads, it keeps the status of every DroverRollout as planned. */
#pragma once

#include "coordinator/core/coordinator.h"
#include "drover/kube.h"

struct rollout_controller;
struct rollout_controller *rollout_controller_new(struct kube_client *client,
                                                  struct coordinator *coordinator,
                                                  int settle_percent);
void rollout_controller_free(struct rollout_controller *controller);

void rollout_controller_export(
    const struct rollout_controller *controller); /* sets its metrics, for a scrape */
