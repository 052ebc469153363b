/* Runs a table of phases under the journal. */
#include "worker/ops/ops.h"

#define FINISHED "finished"

const struct phase *procedure_table(const struct pass *p)
{
    const char *type = string_at(p->journal, "procedure");
    if (equal(type, "Upgrade"))
        return upgrade_procedure(p);
    if (equal(type, "Maintenance"))
        return p->cluster->engine->maintenance;
    if (equal(type, "Revise"))
        return revision_procedure(p->cluster->engine);
    if (!equal(type, "Resize"))
        return request_procedure(p, type);
    const struct component *c = resized_component(p);
    return c && c->role->ops ? c->role->ops->resize : NULL;
}

void begin_procedure(struct pass *p, const char *type, json_t *details)
{
    p->journal = NULL;
    json_t *journal = journal_open(p);
    json_put(journal, json_string(type), "procedure");
    if (details)
        json_object_update_new(journal, details);
    const struct phase *table = procedure_table(p);
    json_put(journal, json_string(table ? table->name : FINISHED), "phase");
}

static enum verdict finish(struct pass *p)
{
    const char *type = string_at(p->journal, "procedure"),
               *failure = string_at(p->journal, "failure");
    TRY(finish_request(p, failure));
    pass_event(p, failure ? "Warning" : "Normal",
               failure ? "OperationFailed" : "OperationSucceeded", "%s%s%s", type,
               failure ? ": " : " has finished", failure ? failure : "");
    p->journal = NULL;
    return pass_await_reply(p, "recording the end of the operation");
}

static enum verdict run_phase(struct pass *p, const struct phase *phase)
{
    struct blocker before = p->blocker;
    enum verdict verdict = phase->run(p);
    if (verdict == STEP_FAILED && equal(p->latest.reason, REASON_REFUSED)) {
        json_put(p->journal, json_string(p->latest.message), "failure");
        json_put(p->journal, json_string(FINISHED), "phase");
        p->blocker = before;
        return require_journalled(p);
    }
    TRY(verdict);
    json_put(p->journal, json_string(phase[1].name ? phase[1].name : FINISHED), "phase");
    if (phase[1].name && !in_procedure(p, "Maintenance"))
        pass_event(p, "Normal", "Operating", "%s: %s", string_at(p->journal, "procedure"),
                   phase[1].name);
    return require_journalled(p);
}

enum verdict run_procedure(struct pass *p)
{
    if (p->writing)
        return STEP_WAIT;
    const char *name = textf(p->cluster, "%s",
                             string_at(p->journal, "phase") ? string_at(p->journal, "phase") : "");
    enter_operation(p, textf(p->cluster, "%s/%s", string_at(p->journal, "procedure"), name), NULL);
    TRY(require_journalled(p));
    if (equal(name, FINISHED))
        return finish(p);

    for (const struct phase *phase = procedure_table(p); phase && phase->name; phase++)
        if (equal(phase->name, name))
            return pass_leave(p, run_phase(p, phase));
    return pass_fail(p, "NewerDrover",
                     "this version of Drover does not know the phase %s of "
                     "status.operation, so it leaves it alone",
                     name);
}
