#include "coordinator/core/placement.h"

#include <math.h>

#include "drover/wire.h"

/* Shares of the mean. The distance between them is what keeps shards from moving often. */
#define TOLERATED_EXCESS 0.05
#define INTENDED_EXCESS 0.02

struct scales {
    const int *clusters;
    struct shard_set *shares;
    int workers;
    int load[WORKERS_MAX], shards[WORKERS_MAX];
    int total;
    double mean;
};

int clusters_in(const int *clusters, struct shard_set shards)
{
    int sum = 0;
    each_shard(shard, &shards)
        sum += clusters[shard];
    return sum;
}

static void weigh(const struct placement *placement, struct shard_set unplaced,
                  struct scales *scales)
{
    assert(placement->workers > 0 && placement->workers <= WORKERS_MAX);
    *scales = (struct scales){ placement->clusters, placement->shares, placement->workers };
    scales->total = clusters_in(scales->clusters, unplaced);
    for (int i = 0; i < scales->workers; i++) {
        scales->load[i] = clusters_in(scales->clusters, scales->shares[i]);
        scales->shards[i] = shards_count(&scales->shares[i]);
        scales->total += scales->load[i];
    }
    scales->mean = (double)scales->total / scales->workers;
}

static void give(struct scales *scales, int shard, int to)
{
    shards_add(&scales->shares[to], shard);
    scales->load[to] += scales->clusters[shard];
    scales->shards[to]++;
}

static void move(struct scales *scales, int shard, int from, int to)
{
    shards_remove(&scales->shares[from], shard);
    scales->load[from] -= scales->clusters[shard];
    scales->shards[from]--;
    give(scales, shard, to);
}

/* A small fleet is uneven by chance alone, and that costs nothing. */
static double tolerated_load(const struct scales *scales)
{
    return scales->total >= LARGE_FLEET ? scales->mean * (1 + TOLERATED_EXCESS)
                                        : scales->mean * 1.5 + 25;
}

/* Of the workers that are not crowded; one at or below the mean always exists. */
static int least(const struct scales *scales, const int *first, const int *then)
{
    int best = -1;
    for (int i = 0; i < scales->workers; i++) {
        if (scales->load[i] > tolerated_load(scales))
            continue;
        if (best < 0 || first[i] < first[best] || (first[i] == first[best] && then[i] < then[best]))
            best = i;
    }
    assert(best >= 0);
    return best;
}

/* Heaviest first, each to the lightest worker. Empty shards even out what is yet to come. */
void placement_fill(const struct placement *placement, struct shard_set unplaced)
{
    struct scales scales;
    weigh(placement, unplaced, &scales);
    while (!shards_empty(unplaced)) {
        int heaviest = 0;
        each_shard(shard, &unplaced)
            heaviest = MAX(heaviest, scales.clusters[shard]);
        each_shard(shard, &unplaced) {
            if (scales.clusters[shard] != heaviest)
                continue;
            give(&scales, shard,
                 heaviest ? least(&scales, scales.load, scales.shards)
                          : least(&scales, scales.shards, scales.load));
            shards_remove(&unplaced, shard);
        }
    }
}

static int occupied_shards(const struct scales *scales, int worker)
{
    int count = 0;
    each_shard(shard, &scales->shares[worker])
        count += scales->clusters[shard] > 0;
    return count;
}

static bool is_uneven(const struct scales *scales)
{
    for (int i = 0; i < scales->workers; i++) {
        bool idle = 4 * scales->shards[i] * scales->workers < SHARD_COUNT &&
                    scales->load[i] <= scales->mean / 2;
        bool crowded = scales->load[i] > tolerated_load(scales) && occupied_shards(scales, i) > 1;
        if (idle || crowded)
            return true;
    }
    return false;
}

/* Moves the shard that brings one of the two nearest to the mean, if any narrows their gap. */
static bool move_one(struct scales *scales, int from, int to)
{
    double wanted = MIN(scales->load[from] - scales->mean, scales->mean - scales->load[to]);
    int gap = scales->load[from] - scales->load[to], best = -1;
    each_shard(shard, &scales->shares[from]) {
        int weight = scales->clusters[shard];
        if (weight > 0 && weight < gap &&
            (best < 0 || fabs(weight - wanted) < fabs(scales->clusters[best] - wanted)))
            best = shard;
    }
    if (best >= 0)
        move(scales, best, from, to);
    return best >= 0;
}

/* Two moves where no one will do: a shard for a lighter one. */
static bool swap_one(struct scales *scales, int from, int to)
{
    int gap = scales->load[from] - scales->load[to];
    each_shard(heavy, &scales->shares[from]) {
        each_shard(light, &scales->shares[to]) {
            int shift = scales->clusters[heavy] - scales->clusters[light];
            if (shift <= 0 || shift >= gap)
                continue;
            move(scales, heavy, from, to);
            move(scales, light, to, from);
            return true;
        }
    }
    return false;
}

static bool relieve(struct scales *scales, int worker, int lightest)
{
    double slack = scales->mean * INTENDED_EXCESS;
    if (scales->load[worker] <= scales->mean + slack &&
        scales->load[lightest] >= scales->mean - slack)
        return false;
    if (move_one(scales, worker, lightest))
        return true;
    for (int to = 0; to < scales->workers && scales->load[worker] > tolerated_load(scales); to++)
        if (swap_one(scales, worker, to))
            return true;
    return false;
}

/* Relieves the fullest worker that can be. Each step narrows a gap, so they come to an end. */
static bool even_out_clusters(struct scales *scales)
{
    int lightest = least(scales, scales->load, scales->shards);
    bool tried[WORKERS_MAX] = { 0 };
    for (;;) {
        int fullest = -1;
        for (int i = 0; i < scales->workers; i++)
            if (!tried[i] && (fullest < 0 || scales->load[i] > scales->load[fullest]))
                fullest = i;
        if (fullest < 0)
            return false;
        if (relieve(scales, fullest, lightest))
            return true;
        tried[fullest] = true;
    }
}

static int first_empty_shard(const struct scales *scales, int worker)
{
    each_shard(shard, &scales->shares[worker])
        if (!scales->clusters[shard])
            return shard;
    return -1;
}

/* Empty shards move for nothing, and decide where new clusters will go. */
static bool even_out_shards(struct scales *scales)
{
    int to = least(scales, scales->shards, scales->load), from = to;
    for (int i = 0; i < scales->workers; i++)
        if (scales->shards[i] > scales->shards[from] && first_empty_shard(scales, i) >= 0)
            from = i;
    if (scales->shards[from] - scales->shards[to] < 2)
        return false;
    move(scales, first_empty_shard(scales, from), from, to);
    return true;
}

void placement_even_out(const struct placement *placement)
{
    struct scales scales;
    weigh(placement, (struct shard_set){ 0 }, &scales);
    if (!is_uneven(&scales))
        return;
    while (even_out_clusters(&scales))
        ;
    while (even_out_shards(&scales))
        ;
}
