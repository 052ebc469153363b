/* The journal is stored with the status, by Report. */
#include "worker/pass/internal.h"

static uint64_t hash_of(const struct cluster *cluster)
{
    return codec_hash(&journal_codec, cluster->engine, &cluster->journal);
}

void journal_attach(struct pass *p)
{
    struct cluster *cluster = p->cluster;
    struct error error;
    bool is_sound = journal_decode(json_at(cluster->status, "operation"), cluster->engine,
                                   &cluster->journal, &error);
    cluster->stored_journal = cluster->journal;
    p->journal_hash = hash_of(cluster);
    p->journal_damage =
        is_sound ? DONE
                 : stalled(REASON_JOURNAL_DAMAGED,
                           "%s; remove status.operation to go on without it", error.text);
}

struct outcome journal_require_sound(struct pass *p)
{
    return p->journal_damage;
}

bool journal_has_changed(const struct pass *p)
{
    return p->cluster->record && !p->cluster->paused && is_done(p->journal_damage) &&
           hash_of(p->cluster) != p->journal_hash;
}

struct outcome journal_save(struct pass *p)
{
    if (p->cluster->paused)
        return waiting(REASON_PAUSED, "spec.paused is set, so no operation runs");
    TRY(p->journal_damage);
    journal_settle(&p->cluster->journal, p->cluster->engine, p->now.unix_time);
    if (journal_has_changed(p))
        return pass_await_reply(p, "recording the next step");
    return p->cluster->journal.start_time ? require_confirmed(p) : DONE;
}

struct outcome journal_long_call(struct pass *p, const struct member *m)
{
    struct cluster *cluster = p->cluster;
    const char *call = textf("%s on %s", p->step, m->name);
    if (!is_listed(p->long_calls, call))
        p->long_calls = texts_with(p->long_calls, call);
    if (is_listed(cluster->stored_journal.calls, call) && is_listed(cluster->journal.calls, call))
        return DONE;
    cluster->journal.calls = p->long_calls;
    return journal_save(p);
}

void journal_end_long_calls(struct pass *p)
{
    /* A pass that was cut short, or lacks a health check, may not have come to them. */
    if (!p->writing && !is_passing(p->blocker.outcome) && p->cluster->health.current &&
        (!p->long_calls || is_done(p->blocker.outcome)))
        p->cluster->journal.calls = NULL;
}

bool in_procedure(const struct pass *p, enum procedure procedure)
{
    return p->cluster->journal.procedure == procedure;
}

bool in_any_procedure(const struct pass *p)
{
    return p->cluster->journal.procedure;
}
