/* Gives free pages back to the disk, and clears the space alarm once there is room. */
#include "worker/engines/etcd/etcd.h"
#include "worker/ops/ops.h"
#include "worker/pipeline/record.h"

#define LEAST_INTERVAL (10 * MINUTES) /* a database that is simply full must not be churned */
#define WORTHWHILE 0x1p27             /* 128 MiB */

static bool is_fragmented(const struct pass *p, const struct member *m)
{
    double size = (double)integer_at(p->health.members, m->name, "size");
    double used = (double)integer_at(p->health.members, m->name, "used");
    return used > 0 && size > 2 * used &&
           size - used > MIN(WORTHWHILE, etcd_quota(m->component) / 2);
}

bool etcd_needs_maintenance(struct pass *p)
{
    if (p->health.availability != AVAILABLE || p->health.problem)
        return false;
    bool needed = p->health.warning;
    each_member(m, component_of(p->cluster, &etcd_member))
        needed |= is_fragmented(p, m);
    millis last = json_integer_value(record_fact(p->cluster, "maintainedAt"));
    return needed && pass_has_come(p, last + pass_settling(p, LEAST_INTERVAL));
}

static enum verdict note_time(struct pass *p)
{
    if (!journal_noted(p, "time"))
        TRY(journal_note(p, "time", json_integer(p->now.unix_time)));
    return record_set_fact(p, "maintainedAt", json_share(journal_noted(p, "time")));
}

/* Housekeeping gives up rather than stand in the way of other work. */
static enum verdict require_calm(struct pass *p, const struct member **contact)
{
    TRY(require_fresh_health(p));
    *contact = etcd_contact(p, NULL);
    if (!*contact || p->health.availability != AVAILABLE || p->health.problem)
        return pass_fail(p, REASON_REFUSED, "the database is not healthy");
    return STEP_DONE;
}

/* History goes only under the alarm; otherwise etcd's own retention decides. */
static enum verdict compact(struct pass *p)
{
    const struct member *contact;
    TRY(require_calm(p, &contact));
    if (!p->health.warning)
        return STEP_DONE;
    struct etcd_reply status, reply;
    TRY(etcd_call(p, contact, "maintenance/status", json_object(), &status));
    const char *revision = string_at(status.body, "header", "revision");
    TRY(etcd_call(p, contact, "kv/compaction",
                  json_make("{revision: %s, physical: true}", revision), &reply));
    if (reply.body || contains(reply.error, "has been compacted"))
        return STEP_DONE;
    return pass_fail(p, REASON_REFUSED, "etcd does not compact: %s", reply.error);
}

static const struct member *next_to_defragment(struct pass *p)
{
    const struct member *next = NULL;
    each_member(m, component_of(p->cluster, &etcd_member))
        if (!journal_noted(p, m->name) && (!next || health_says(&p->health, next, "leader")))
            next = m;
    return next;
}

/* It blocks the member, so one at a time, the leader last. One that outlasts the call goes on. */
static enum verdict defragment(struct pass *p)
{
    TRY(pass_await_calls(p));
    const struct member *m = member_named(p->cluster, json_string_value(journal_noted(p, "next")));
    if (!m) {
        const struct member *contact;
        TRY(require_calm(p, &contact));
        m = next_to_defragment(p);
        if (!m)
            return STEP_DONE;
        TRY(journal_note(p, "next", json_string(m->name)));
    }
    struct etcd_reply reply;
    TRY(etcd_call(p, m, "maintenance/defragment", json_object(), &reply));
    if (!reply.body)
        return pass_fail(p, REASON_REFUSED, "%s did not finish defragmenting: %s", m->name,
                         reply.error);
    json_put(p->journal, NULL, "notes", "next");
    return journal_note(p, m->name, json_true());
}

static enum verdict clear_alarms(struct pass *p)
{
    const struct member *contact;
    TRY(require_calm(p, &contact));
    struct etcd_reply alarms, reply;
    TRY(etcd_call(p, contact, "maintenance/alarm", json_make("{action: GET}"), &alarms));
    /* A database that is still full raises the alarm again at its next write. */
    each_element(alarm, json_at(alarms.body, "alarms"))
        if (equal(string_at(alarm, "alarm"), "NOSPACE"))
            TRY(etcd_call(p, contact, "maintenance/alarm",
                          json_make("{action: DEACTIVATE, alarm: NOSPACE, memberID: %s}",
                                    string_at(alarm, "memberID")),
                          &reply));
    return STEP_DONE;
}

const struct phase etcd_maintenance[] = {
    { "begin", note_time },
    { "compact", compact },
    { "defragment", defragment },
    { "clear-alarms", clear_alarms },
    { 0 },
};
