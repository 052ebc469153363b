/*
 * How much of each shard's children a worker has seen. One watch for each kind serves all shards,
 * but they are listed at different times, so each has its own position: the resourceVersion up to
 * which it has been shown every change.
 *
 *     gained ─► unlisted ─► listing ─► listed ─► watched
 *                  ▲                                │
 *                  └──────── the watch expires ─────┘
 *
 * Pure bookkeeping, which starts zeroed. The informers do what it says.
 */
#pragma once

#include "drover/pipeline.h"
#include "drover/shards.h"

/* A cluster keeps its children's text until its first pass, so big gains are listed in batches: of
 * about this many clusters, but never of so few shards that a gain takes more than eight. */
#define BATCH_CLUSTERS 256
#define BATCH_MIN_SHARDS (SHARD_COUNT / 8)

struct kind_progress {
    struct shard_set listing, listed, watched;
    bool selector_changed; /* the watch must start again, or end if nothing is listed */
    int64_t watch_at;
    int64_t position[SHARD_COUNT]; /* if watched: at least watch_at */
};

struct watch_progress {
    struct shard_set held;
    struct shard_set fresh; /* gained, and in no batch yet */
    struct kind_progress kinds[KIND_COUNT];
};

void progress_gain(struct watch_progress *progress, struct shard_set shards);
void progress_lose(struct watch_progress *progress, struct shard_set shards);
struct shard_set
progress_complete(const struct watch_progress *progress); /* listed for every kind */

/* The shards to list next, given how many clusters each holds. */
struct shard_set progress_next_batch(const struct watch_progress *progress,
                                     const int clusters[SHARD_COUNT]);

/* Returns the shards of the batch that lack this kind. */
struct shard_set progress_begin_list(struct watch_progress *progress, enum kind kind,
                                     struct shard_set batch);
void progress_end_list(struct watch_progress *progress, enum kind kind, int64_t version);

/* Makes all listed shards watched, and returns the version from which a watch misses nothing. */
int64_t progress_begin_watch(struct watch_progress *progress, enum kind kind);

/* Whether a watch event is one that the shard has yet to see. Ask before progress_advance. */
bool progress_is_news(const struct watch_progress *progress, enum kind kind, int shard,
                      int64_t version);
void progress_advance(struct watch_progress *progress, enum kind kind, int64_t version);

/* Forgets the kind's lists, the one under way too, and its versions, which may now start lower. */
void progress_expire(struct watch_progress *progress, enum kind kind);

int64_t progress_position(const struct watch_progress *progress, enum kind kind,
                          int shard); /* or 0 */

char *shard_selector(struct shard_set shards); /* "drover.dev/shard in (3,17)" */
