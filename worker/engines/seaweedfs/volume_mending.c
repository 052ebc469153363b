/*
 * Gives the copies of a volume each other's entries and deletions. No server changes, so this needs
 * no seal, and happens under writes.
 */
#include <utlist.h>

#include "worker/engines/seaweedfs/volumes.h"

void seaweed_add_gap(struct gap **gaps, const struct volume *volume, int64_t entries)
{
    struct gap *gap = PREPEND_NEW(*gaps);
    *gap = (struct gap){ gap->next, volume->name, entries };
}

static struct outcome mend(struct pass *p, const struct topology *topology, struct ledger *ledger)
{
    struct volume *batch = NULL, *volume;
    each_link(gap, ledger->mending)
        if ((volume = topology_volume(topology, gap->name)))
            LL_PREPEND(batch, volume);
    const char *log = NULL;
    if (batch)
        TRY(seaweed_compare(p, batch, &log));

    int mended = 0, failed = 0;
    LL_FOREACH(batch, volume) {
        enum likeness likeness = seaweed_likeness(log, volume);
        mended += likeness == COPIES_MENDED;
        failed += likeness == COPIES_DIFFER;
        if (likeness != COPIES_SAME || count_read_only(volume->own, NULL) || !volume_gap(volume))
            continue;
        each_link(gap, ledger->mending)
            if (equal(gap->name, volume->name))
                volume->miscount = MIN(volume_gap(volume), gap->entries);
    }
    ledger->mending = ledger->miscounted = NULL;
    each_volume(known, topology)
        if (known->miscount)
            seaweed_add_gap(&ledger->miscounted, known, known->miscount);
    if (!failed)
        ledger->failures = 0;
    struct outcome saved = failed ? seaweed_rest(p) : seaweed_save_ledger(p);
    if (!mended)
        return saved;
    return pass_announce(
        p, saved, "Normal", "CopiesMended",
        "the copies of %d volume(s) differed, and each now has what the others have", mended);
}

struct outcome seaweed_mend_volumes(struct pass *p, const struct topology *topology)
{
    struct ledger *ledger = seaweed_ledger(p);
    if (ledger->mending)
        return mend(p, topology, ledger);
    /* The health check may be older than the last mending, so the survey must not contradict it. */
    each_link(gap, seaweed_is_resting(p) ? NULL : cluster_of(p)->health.findings->mendable) {
        const struct volume *volume = topology_volume(topology, gap->name);
        if (volume && !all_count_alike(volume->own, NULL) && gap->entries > volume->miscount)
            seaweed_add_gap(&ledger->mending, volume, gap->entries);
    }
    return ledger->mending ? seaweed_save_ledger(p) : DONE;
}
