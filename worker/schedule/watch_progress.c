#include "worker/schedule/watch_progress.h"

void coverage_gain(struct coverage *coverage, struct shard_set shards)
{
    coverage->held = shards_either(coverage->held, shards);
    coverage->fresh = shards_either(coverage->fresh, shards);
}

void coverage_lose(struct coverage *coverage, struct shard_set shards)
{
    coverage->held = shards_without(coverage->held, shards);
    coverage->fresh = shards_without(coverage->fresh, shards);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        struct kind_coverage *seen = &coverage->kinds[kind];
        if (!shards_empty(shards_both(seen->watched, shards)))
            seen->selector_changed = true;
        seen->listing = shards_without(seen->listing, shards);
        seen->listed = shards_without(seen->listed, shards);
        seen->watched = shards_without(seen->watched, shards);
    }
}

struct shard_set coverage_complete(const struct coverage *coverage)
{
    struct shard_set complete = coverage->held;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        complete = shards_both(complete, coverage->kinds[kind].listed);
    return complete;
}

struct shard_set coverage_next_batch(const struct coverage *coverage,
                                     const int clusters[SHARD_COUNT])
{
    struct shard_set lacking = shards_without(coverage->held, coverage_complete(coverage));
    struct shard_set batch = shards_without(lacking, coverage->fresh);
    int shard_count = 0, cluster_count = 0;
    each_shard(shard, &coverage->fresh) {
        if (shard_count++ >= BATCH_MIN_SHARDS && cluster_count >= BATCH_CLUSTERS)
            break;
        cluster_count += clusters[shard];
        shards_add(&batch, shard);
    }
    return batch;
}

struct shard_set coverage_begin_list(struct coverage *coverage, enum kind kind,
                                     struct shard_set batch)
{
    struct kind_coverage *seen = &coverage->kinds[kind];
    coverage->fresh = shards_without(coverage->fresh, batch);
    seen->listing = shards_without(batch, seen->listed);
    return seen->listing;
}

void coverage_end_list(struct coverage *coverage, enum kind kind, int64_t version)
{
    struct kind_coverage *seen = &coverage->kinds[kind];
    each_shard(shard, &seen->listing) {
        seen->position[shard] = version;
        seen->selector_changed = true;
    }
    seen->listed = shards_either(seen->listed, seen->listing);
    seen->listing = (struct shard_set){ 0 };
}

int64_t coverage_begin_watch(struct coverage *coverage, enum kind kind)
{
    struct kind_coverage *seen = &coverage->kinds[kind];
    int64_t oldest = INT64_MAX;
    each_shard(shard, &seen->listed) {
        seen->position[shard] = coverage_position(coverage, kind, shard);
        oldest = MIN(oldest, seen->position[shard]);
    }
    seen->watched = seen->listed;
    seen->selector_changed = false;
    seen->watch_at = shards_empty(seen->listed) ? 0 : oldest;
    return seen->watch_at;
}

bool coverage_is_news(const struct coverage *coverage, enum kind kind, int shard, int64_t version)
{
    return shards_have(&coverage->kinds[kind].watched, shard) &&
           version > coverage_position(coverage, kind, shard);
}

void coverage_advance(struct coverage *coverage, enum kind kind, int64_t version)
{
    coverage->kinds[kind].watch_at = MAX(coverage->kinds[kind].watch_at, version);
}

void coverage_expire(struct coverage *coverage, enum kind kind)
{
    coverage->kinds[kind] = (struct kind_coverage){ 0 };
}

int64_t coverage_position(const struct coverage *coverage, enum kind kind, int shard)
{
    const struct kind_coverage *seen = &coverage->kinds[kind];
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
