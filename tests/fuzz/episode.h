/*
 * Random bytes never look like a formed cluster, so the pipeline's fuzzers start from real ones.
 * Every engine lives through a story once, in the world of the pipeline's tests, and a moment is
 * kept whenever it asks its database something new. An episode starts a fresh worker at one moment
 * and runs a few passes, in which some objects, replies or stored state are damaged.
 */
#pragma once

#include "tests/fuzz/fuzz.h"
#include "tests/unit/world/world.h"

struct moment {
    struct world *world;
    json_t *replies; /* by question, [{status, body, errors}] as the model gave them */
    size_t asked;    /* how many replies and logs an undamaged episode gets */
};

struct episode {
    struct moment *moment;
    enum { RECORD, DAMAGE_OBJECTS, DAMAGE_REPLIES, DAMAGE_STATE } mode;
    struct span input;
};

/* moments.c */
void moments_make(void);
struct moment *moments_take(struct span *input);
struct world *world_copy(const struct world *w);       /* without its worker's memory */
uint64_t request_shape(const struct request *request); /* alike but for members and numbers */

/* state.c: spoils the record or the journal, and checks what its decoder makes of that. */
void damage_state(struct world *w, unsigned options, struct span script);

/* episode.c */
void episode_run(struct episode episode);
