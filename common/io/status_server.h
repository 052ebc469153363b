/* Serves /healthz, /readyz and /metrics from the loop, so a stuck loop fails its probes. */
#pragma once

#include "drover/base.h"

typedef const char *not_ready_fn(void); /* NULL when ready */

struct status_server;
struct status_server *status_server_new(const char *address, not_ready_fn *not_ready,
                                        struct error *error);
int status_server_port(const struct status_server *server);
void status_server_free(struct status_server *server);
