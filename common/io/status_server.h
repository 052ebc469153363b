/* Serves /healthz, /readyz and /metrics from the loop, so a stuck loop fails its probes. */
#pragma once

#include "drover/base.h"

typedef const char *not_ready_fn(void); /* NULL when ready */

/* A process has one at most. `*port` becomes the one that it listens on. */
bool status_server_start(const char *address, not_ready_fn *not_ready, int *port,
                         struct error *error);
void status_server_stop(void); /* if it has started */
