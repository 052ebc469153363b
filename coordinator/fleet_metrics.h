#pragma once

#include "coordinator/core/coordinator.h"

/* Sets the coordinator's metrics, for a scrape. */
void export_metrics(struct coordinator *coordinator, uint64_t refused_peers);
