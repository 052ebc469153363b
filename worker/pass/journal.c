#include "worker/ops/ops.h"

bool journal_is_sound(const json_t *journal)
{
    const char *procedure = string_at(journal, "procedure");
    struct version version;
    if (equal(procedure, "Upgrade"))
        return parse_version(string_at(journal, "from"), &version) &&
               parse_version(string_at(journal, "to"), &version) &&
               parse_version(string_at(journal, "planned"), &version) &&
               string_at(journal, "fromImage") && string_at(journal, "toImage");
    if (equal(procedure, "Resize"))
        return integer_at(journal, "replicas") > 0 &&
               integer_at(journal, "replicas") <= MOST_REPLICAS;
    return json_is_object(journal) && (procedure || !json_at(journal, "procedure"));
}

json_t *journal_open(struct pass *p)
{
    if (!json_is_object(p->journal))
        p->journal =
            keep(p->cluster, json_make("{format: %d, startTime: %s}", JOURNAL_FORMAT,
                                       keep_text(p->cluster, format_microtime(p->now.unix_time))));
    return p->journal;
}

static const char *summarise(const json_t *journal)
{
    const json_t *move = json_array_get(json_at(journal, "moves"), 0);
    if (json_at(journal, "procedure"))
        return string_at(journal, "procedure");
    if (move)
        return string_at(move, "type");
    if (json_at(journal, "restart"))
        return "Restart";
    return json_at(journal, "calls") ? "Call" : NULL;
}

void journal_close(struct pass *p)
{
    const char *type = summarise(p->journal);
    if (type)
        json_put(p->journal, json_string(type), "type");
    else
        p->journal = NULL;
}

enum verdict require_journalled(struct pass *p)
{
    if (p->paused)
        return pass_wait(p, REASON_PAUSED, "spec.paused is set, so no operation runs");
    journal_close(p);
    if (json_equal(p->journal, json_at(p->status, "operation")))
        return STEP_DONE;
    return pass_await_reply(p, "recording the next step"); /* Report stores it */
}

enum verdict journal_note(struct pass *p, const char *key, json_t *value)
{
    keep(p->cluster, json_share(journal_noted(p, key))); /* the caller may still be reading it */
    json_put(journal_open(p), value, "notes", key);
    return require_journalled(p);
}

const json_t *journal_noted(const struct pass *p, const char *key)
{
    return json_at(p->journal, "notes", key);
}

enum verdict journal_long_call(struct pass *p, const struct member *m)
{
    const char *call = textf(p->cluster, "%s on %s", p->step, m->name);
    if (!p->long_calls)
        p->long_calls = keep(p->cluster, json_array());
    if (!json_has_string(p->long_calls, call))
        json_array_append_new(p->long_calls, json_string(call));
    if (json_has_string(json_at(p->status, "operation", "calls"), call) &&
        json_has_string(json_at(p->journal, "calls"), call))
        return STEP_DONE;
    json_put(journal_open(p), json_deep_copy(p->long_calls), "calls");
    return require_journalled(p);
}

void journal_end_long_calls(struct pass *p)
{
    /* A pass that was cut short, or lacks a health check, may not have come to them. */
    if (!p->writing && !p->blocker.is_passing && p->health.current &&
        (!p->long_calls || !p->blocker.reason))
        json_put(p->journal, NULL, "calls");
}

bool in_procedure(const struct pass *p, const char *type)
{
    const char *procedure = string_at(p->journal, "procedure");
    return type ? equal(procedure, type) : procedure != NULL;
}

/* Answers and Jobs belong to one step, on one subject, of one operation. */
void enter_operation(struct pass *p, const char *step, const char *subject)
{
    pass_enter(p, step,
               hash_text(hash_text(HASH_START, subject), string_at(p->journal, "startTime")));
}
