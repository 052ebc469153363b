#include "worker/schedule/watch_progress.h"

void progress_gain(struct watch_progress *progress, struct shard_set shards)
{
    progress->held = shards_either(progress->held, shards);
    progress->fresh = shards_either(progress->fresh, shards);
}

void progress_lose(struct watch_progress *progress, struct shard_set shards)
{
    progress->held = shards_without(progress->held, shards);
    progress->fresh = shards_without(progress->fresh, shards);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        struct kind_progress *seen = &progress->kinds[kind];
        if (!shards_empty(shards_both(seen->watched, shards)))
            seen->selector_changed = true;
        seen->listing = shards_without(seen->listing, shards);
        seen->listed = shards_without(seen->listed, shards);
        seen->watched = shards_without(seen->watched, shards);
    }
}

struct shard_set progress_complete(const struct watch_progress *progress)
{
    struct shard_set complete = progress->held;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        complete = shards_both(complete, progress->kinds[kind].listed);
    return complete;
}

struct shard_set progress_next_batch(const struct watch_progress *progress,
                                     const int clusters[SHARD_COUNT])
{
    struct shard_set lacking = shards_without(progress->held, progress_complete(progress));
    struct shard_set batch = shards_without(lacking, progress->fresh);
    int shard_count = 0, cluster_count = 0;
    each_shard(shard, &progress->fresh) {
        if (shard_count++ >= BATCH_MIN_SHARDS && cluster_count >= BATCH_CLUSTERS)
            break;
        cluster_count += clusters[shard];
        shards_add(&batch, shard);
    }
    return batch;
}

struct shard_set progress_begin_list(struct watch_progress *progress, enum kind kind,
                                     struct shard_set batch)
{
    struct kind_progress *seen = &progress->kinds[kind];
    progress->fresh = shards_without(progress->fresh, batch);
    seen->listing = shards_without(batch, seen->listed);
    return seen->listing;
}

void progress_end_list(struct watch_progress *progress, enum kind kind, int64_t version)
{
    struct kind_progress *seen = &progress->kinds[kind];
    each_shard(shard, &seen->listing) {
        seen->position[shard] = version;
        seen->selector_changed = true;
    }
    seen->listed = shards_either(seen->listed, seen->listing);
    seen->listing = (struct shard_set){ 0 };
}

int64_t progress_begin_watch(struct watch_progress *progress, enum kind kind)
{
    struct kind_progress *seen = &progress->kinds[kind];
    int64_t oldest = INT64_MAX;
    each_shard(shard, &seen->listed) {
        seen->position[shard] = progress_position(progress, kind, shard);
        oldest = MIN(oldest, seen->position[shard]);
    }
    seen->watched = seen->listed;
    seen->selector_changed = false;
    seen->watch_at = shards_empty(seen->listed) ? 0 : oldest;
    return seen->watch_at;
}

bool progress_is_news(const struct watch_progress *progress, enum kind kind, int shard,
                      int64_t version)
{
    return shards_have(&progress->kinds[kind].watched, shard) &&
           version > progress_position(progress, kind, shard);
}

void progress_advance(struct watch_progress *progress, enum kind kind, int64_t version)
{
    progress->kinds[kind].watch_at = MAX(progress->kinds[kind].watch_at, version);
}

void progress_expire(struct watch_progress *progress, enum kind kind)
{
    progress->kinds[kind] = (struct kind_progress){ 0 };
}

int64_t progress_position(const struct watch_progress *progress, enum kind kind, int shard)
{
    const struct kind_progress *seen = &progress->kinds[kind];
    if (shards_have(&seen->watched, shard))
        return MAX(seen->position[shard], seen->watch_at);
    return shards_have(&seen->listed, shard) ? seen->position[shard] : 0;
}

char *shard_selector(struct shard_set shards)
{
    struct buffer selector = { 0 };
    const char *separator = "";
    buffer_add_text(&selector, LABEL_SHARD " in (");
    each_shard(shard, &shards) {
        buffer_printf(&selector, "%s%d", separator, shard);
        separator = ",";
    }
    buffer_add_text(&selector, ")");
    return buffer_take(&selector);
}
