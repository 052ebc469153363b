/* Runs a table of phases under the journal. */
#include "worker/ops/internal.h"

#define FINISHED "finished"

const struct phase *procedure_table(const struct pass *p)
{
    const struct cluster *cluster = cluster_of(p);
    const struct component *resized = resized_component(p);
    switch (cluster->journal.procedure) {
    case PROCEDURE_UPGRADE:
        return upgrade_procedure(p);
    case PROCEDURE_MAINTENANCE:
        return cluster->engine->maintenance;
    case PROCEDURE_REVISE:
        return revision_procedure(cluster->engine);
    case PROCEDURE_RESIZE:
        return resized && resized->role->ops ? resized->role->ops->resize : NULL;
    default:
        return request_procedure(p, cluster->journal.procedure);
    }
}

struct outcome begin_procedure(struct pass *p, struct journal details)
{
    struct cluster *cluster = cluster_of(p);
    cluster->journal = details;
    cluster->journal.notes = journal_empty(cluster->engine).notes;
    const struct phase *table = procedure_table(p);
    cluster->journal.phase = table ? table->name : FINISHED;
    return journal_save(p);
}

static struct outcome finish(struct pass *p, struct journal *journal)
{
    const char *failure = journal->failure;
    TRY(finish_request(p, failure));
    pass_event(p, failure ? "Warning" : "Normal",
               failure ? "OperationFailed" : "OperationSucceeded", "%s%s%s", journal->type,
               failure ? ": " : " has finished", failure ? failure : "");
    *journal = journal_empty(cluster_of(p)->engine);
    return pass_await_reply(p, "recording the end of the operation");
}

static struct outcome run_phase(struct pass *p, struct journal *journal, const struct phase *phase)
{
    struct outcome outcome = phase->run(p);
    if (is_stalled(outcome) && outcome.reason == REASON_REFUSED) {
        journal->failure = outcome.message;
        journal->phase = FINISHED;
        return journal_save(p);
    }
    TRY(outcome);
    journal->phase = phase[1].name ? phase[1].name : FINISHED;
    if (phase[1].name && !in_procedure(p, PROCEDURE_MAINTENANCE))
        pass_event(p, "Normal", "Operating", "%s: %s", journal->type, phase[1].name);
    return journal_save(p);
}

struct outcome run_procedure(struct pass *p)
{
    struct journal *journal = &cluster_of(p)->journal;
    enter_operation(p, textf("%s/%s", procedure_names[journal->procedure], journal->phase), NULL);
    TRY(journal_save(p));
    if (equal(journal->phase, FINISHED))
        return finish(p, journal);

    for (const struct phase *phase = procedure_table(p); phase && phase->name; phase++)
        if (equal(phase->name, journal->phase))
            return run_phase(p, journal, phase);
    return stalled(REASON_NEWER_DROVER,
                   "this version of Drover does not know the phase %s of "
                   "status.operation, so it leaves it alone",
                   journal->phase);
}
