/* The metrics of a worker's clusters, from their vitals. */
#pragma once

#include "worker/schedule/roster.h"

/* Which clusters also get series of their own. */
enum cluster_series { SERIES_NONE, SERIES_TROUBLED, SERIES_ALL };

/* For one scrape: a single walk over the roster. */
void cluster_metrics_export(const struct roster *roster, enum cluster_series series,
                            millis now_unix);
