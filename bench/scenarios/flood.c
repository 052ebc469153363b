/* One namespace creates many clusters at once, while the others go on editing theirs. */
#include "bench/scenarios/scenarios.h"

#define QUIET_TARGET (1 * SECONDS)

static struct progress flood_is_over(struct bench *b, void *started_at)
{
    struct range flood = flood_clusters(b);
    millis limit = b->options.flood_time;
    millis by_work = tenants_converged(b, &flood).done * limit / flood.count;
    return (struct progress){ MAX(by_work, clock_now() - *(millis *)started_at), limit };
}

bool run_flood(struct bench *b)
{
    struct range flood = flood_clusters(b);
    tenants_create(b, flood);
    stream_start(b, false);
    if (!bench_await(b, "the flood to pass", flood_is_over, &(millis){ clock_now() }))
        return false;
    long ready = tenants_converged(b, &flood).done;
    if (!stream_finish(b) || !observer_await_calm(b))
        return false;
    report_latencies(b, "edits of quiet tenants", stream_latencies(b, EDIT, NULL), "p99",
                     QUIET_TARGET);
    report_value(b, "flood clusters Ready meanwhile", (double)ready, "", NO_TARGET);
    observer_report(b);
    return true;
}
