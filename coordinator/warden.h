/* While this coordinator leads, it keeps the status of every DroverRollout as planned. */
#pragma once

#include "coordinator/core/coordinator.h"
#include "drover/kube.h"

struct warden;
struct warden *warden_new(struct kube_client *client, struct coordinator *coordinator,
                          int settle_percent);
void warden_free(struct warden *warden);

void warden_export(const struct warden *warden); /* sets its metrics, for a scrape */
