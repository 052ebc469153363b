/* What `drover status` draws. It is pure, and reads only the resources as they are stored. */
#pragma once

#include "cli/screen.h"
#include "drover/json.h"

/* A kind of thing to wait for. Clusters with the same cause share one of these. */
struct cause {
    const char *reason, *sign; /* the reason of a condition, and a part of its message; NULL: any */
    const char *topic;         /* completes "Waiting for" */
    const char *cure;          /* NULL: none is needed */
};

struct diagnosis {
    const struct cause *cause; /* NULL: it waits for nothing */
    const char *phase, *message;
    enum tone tone;
};

struct diagnosis diagnose(const json_t *cluster); /* of what keeps it from being Ready */

/* That, and then each trouble that a Ready cluster can have too, such as failing backups. */
struct findings {
    struct diagnosis first; /* without a cause if there is none */
    struct diagnosis all[8];
    size_t count;
    bool has_trouble;
};

struct findings examine(const json_t *cluster, millis now_unix);

const json_t *condition_of(const json_t *resource, const char *type);
millis time_since(const char *time, millis now_unix);
#define age_at(now_unix, ...) age_text(time_since(string_at(__VA_ARGS__), now_unix))

void draw_section(struct screen *screen, const struct table *table); /* unless it has no row */
void draw_steps(struct screen *screen, const json_t *cluster);
/* `operations` may hold those of other clusters. */
void draw_cluster(struct screen *screen, const json_t *cluster, const json_t *operations,
                  millis now_unix);
void draw_clusters(struct screen *screen, const json_t *clusters, bool with_namespace,
                   millis now_unix);

bool rollout_is_seen(const json_t *rollout); /* its status is of its present spec */
void draw_rollout(struct screen *screen, const json_t *rollout, millis now_unix);
