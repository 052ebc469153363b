#include "coordinator/rollouts/built_in.h"

#include "drover/scan.h"

#define SOAK (2 * MINUTES) /* two health checks at the usual interval */
#define DEADLINE (30 * MINUTES)

json_t *built_in_rollout(int settle_percent)
{
    long soak = (long)(SOAK * settle_percent / 100 / SECONDS);
    long deadline = (long)MAX(DEADLINE * settle_percent / 100 / SECONDS, 1);
    return json_make("{apiVersion: drover.dev/v1, kind: DroverRollout, metadata: {name: %s},"
                     " spec: {maxConcurrent: 3, canary: {count: 1, soak: '%lds'},"
                     "        progressDeadline: '%lds', haltAfterFailures: 1}}",
                     BUILT_IN_ROLLOUT, soak, deadline);
}

bool waits_for_built_in(const struct budget_book *book, const struct resource *cluster)
{
    static const char word[] = "\"unasked\""; /* spares nearly every cluster the scan */
    if (!cluster->text.data ||
        !memmem(cluster->text.data, cluster->text.length, word, strlen(word)))
        return false;
    struct span disruption = scan_at(cluster->text, "status", "disruption");
    return scan_is(scan_at(disruption, "state"), "Waiting") &&
           span_is(scan_at(disruption, "unasked"), "true") &&
           !budget_any_selects(book, cluster->namespace,
                               scan_at(cluster->text, "metadata", "labels"));
}
