/*
 * Gives the copies of a volume each other's entries and deletions. No server changes, so this needs
 * no seal, and happens under writes.
 */
#include "worker/engines/seaweedfs/volumes.h"

static struct outcome mend(struct pass *p, const struct topology *topology, json_t *ledger)
{
    json_auto_t *volumes = json_object();
    each_field(id, gap, json_at(ledger, "mending"))
        json_put(volumes, json_share(json_at(topology->volumes, id)), id);
    const json_t *batch = seaweed_fit_comparison(p, volumes);
    const char *log = NULL;
    if (json_object_size(batch))
        TRY(seaweed_compare(p, batch, &log));

    int mended = 0, failed = 0;
    each_field(id, volume, batch) {
        enum likeness likeness = seaweed_likeness(log, id, volume);
        int64_t gap = MIN(volume_gap(volume), integer_at(ledger, "mending", id));
        mended += likeness == COPIES_MENDED;
        failed += likeness == COPIES_DIFFER;
        if (likeness == COPIES_SAME && gap > 0 && !count_read_only(volume, "own", NULL))
            json_put(ledger, json_integer(gap), "miscounted", id);
    }
    json_auto_t *miscounted = json_copy(json_at(ledger, "miscounted"));
    each_field(id, gap, miscounted)
        if (!json_at(topology->volumes, id))
            json_put(ledger, NULL, "miscounted", id);
    json_put(ledger, NULL, "mending");
    if (!failed)
        json_put(ledger, NULL, "failures");
    struct outcome verdict = failed ? seaweed_rest(p, ledger) : seaweed_save_ledger(p, ledger);
    if (mended && p->writing)
        pass_event(p, "Normal", "CopiesMended",
                   "the copies of %d volume(s) differed, and each now has what the others have",
                   mended);
    return verdict;
}

/* The health check may be older than the last mending, so the survey must not contradict it. */
static struct outcome plan_mending(struct pass *p, const struct topology *topology, json_t *ledger)
{
    each_field(id, gap, json_at(p->health.facts, "mendable")) {
        const json_t *first = NULL;
        each_field(address, copy, json_at(topology->volumes, id, "own")) {
            first = first ? first : copy;
            if (!copies_count_alike(copy, first) &&
                json_integer_value(gap) > integer_at(ledger, "miscounted", id))
                json_put(ledger, json_share(gap), "mending", id);
        }
    }
    return json_at(ledger, "mending") ? seaweed_save_ledger(p, ledger) : DONE;
}

struct outcome seaweed_mend_volumes(struct pass *p, const struct topology *topology, json_t *ledger)
{
    if (json_at(ledger, "mending"))
        return mend(p, topology, ledger);
    return seaweed_is_resting(p) ? DONE : plan_mending(p, topology, ledger);
}
