/* How long clusters wait under a stream of edits, and while the fleet changes or fails. */
#include <signal.h>

#include "bench/scenarios/scenarios.h"

#define LEAD_IN (1 * SECONDS) /* so that the fault meets edits under way */
#define TAIL (2 * SECONDS)    /* a shard's new owner still has to list its children */

#define CHURN_TARGET ((millis)100)
#define POLITE_TARGET (2 * SECONDS)
#define LEADER_TARGET (7 * SECONDS)
#define WORKER_TARGET (13 * SECONDS)
#define UNDISTURBED_TARGET (1 * SECONDS) /* for what must not wait at all */
#define BALANCE_TARGET 5                 /* percent, */
#define BALANCE_FROM 1000                /* with at least this many clusters */

static bool begin(struct bench *b, bool with_deletions)
{
    stream_start(b, with_deletions);
    return bench_pause(b, "the stream to start", LEAD_IN) && fleet_settle(b);
}

static bool ride_out(struct bench *b)
{
    if (!fleet_settle(b) || !bench_pause(b, "the stream to end", TAIL) || !stream_finish(b))
        return false;
    fleet_fullest_worker(b);
    return true;
}

/* Mending the fleet moves shards again, and wakes a frozen worker: neither may change anything. */
static bool end(struct bench *b)
{
    if (!fleet_restore(b) || !observer_await_calm(b) || !stream_finish(b))
        return false;
    observer_report(b);
    return true;
}

static void report_edits(struct bench *b, millis target)
{
    report_latencies(b, "edits", stream_latencies(b, EDIT, NULL), "max", target);
}

static void report_healing(struct bench *b, millis target)
{
    report_latencies(b, "healing", stream_latencies(b, DELETION, NULL), "max", target);
}

bool run_churn(struct bench *b)
{
    stream_start(b, false);
    if (!bench_pause(b, "the stream to end", b->options.window) || !stream_finish(b))
        return false;
    report_latencies(b, "edits", stream_latencies(b, EDIT, NULL), "p99", CHURN_TARGET);
    return end(b);
}

bool run_steady(struct bench *b)
{
    stream_start(b, true);
    if (!bench_pause(b, "the stream to end", b->options.window) || !stream_finish(b))
        return false;
    report_edits(b, NO_TARGET);
    report_healing(b, NO_TARGET);
    return end(b);
}

static bool end_politely(struct bench *b)
{
    if (!ride_out(b))
        return false;
    report_edits(b, POLITE_TARGET);
    return end(b);
}

bool run_worker_added(struct bench *b)
{
    return begin(b, false) && fleet_add(b, WORKER) && end_politely(b);
}

bool run_worker_stopped(struct bench *b)
{
    if (!begin(b, false))
        return false;
    process_signal(fleet_fullest_worker(b), SIGTERM);
    return end_politely(b);
}

bool run_leader_stopped(struct bench *b)
{
    if (!begin(b, false))
        return false;
    process_signal(fleet_leader(b), SIGTERM);
    return end_politely(b);
}

bool run_leader_killed(struct bench *b)
{
    if (!begin(b, true))
        return false;
    process_signal(fleet_leader(b), SIGKILL);
    if (!ride_out(b))
        return false;
    report_edits(b, LEADER_TARGET);
    report_healing(b, UNDISTURBED_TARGET);
    return end(b);
}

static bool lose_worker(struct bench *b, int signal_number)
{
    if (!begin(b, false))
        return false;
    struct child_process *worker = fleet_fullest_worker(b);
    struct shard_set own = fleet_shards_of(b, worker), others = { 0 };
    for (int shard = 0; shard < SHARD_COUNT; shard++)
        if (!shards_have(&own, shard))
            shards_add(&others, shard);
    process_signal(worker, signal_number);
    if (!ride_out(b))
        return false;
    report_latencies(b, "edits of its clusters", stream_latencies(b, EDIT, &own), "max",
                     WORKER_TARGET);
    report_latencies(b, "edits of the others", stream_latencies(b, EDIT, &others), "max",
                     UNDISTURBED_TARGET);
    return end(b);
}

bool run_worker_killed(struct bench *b)
{
    return lose_worker(b, SIGKILL);
}

bool run_worker_frozen(struct bench *b)
{
    return lose_worker(b, SIGSTOP);
}

bool run_balance(struct bench *b)
{
    fleet_fullest_worker(b);
    report_value(b, "fullest worker over the mean", b->fleet->worst_excess * 100, "%",
                 b->options.clusters >= BALANCE_FROM ? BALANCE_TARGET : NO_TARGET);
    return true;
}
