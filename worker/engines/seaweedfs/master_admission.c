/*
 * A master is known by its address alone. On an empty disk it would vote for any candidate, however
 * far behind, and the first by name would found a new cluster that the others then refuse to join.
 * So it waits in its container until Drover admits it, and for as long as Drover is down.
 */
#include "worker/engines/seaweedfs/seaweedfs.h"

#define RAFT_PATH "/data/m9333"
#define WAITING_PATH "/tmp/awaits-admission"
#define HAS_DATA                                                                                   \
    "has_data() { for file in " RAFT_PATH "/log " RAFT_PATH "/snapshot/*; do"                      \
    " [ -s \"$file\" ] && return 0; done; return 1; }; "

void seaweed_guard_master(json_t *pod)
{
    static const char script[] =
        HAS_DATA "if ! has_data; then trap 'exit 0' TERM; echo yes >" WAITING_PATH " || exit;"
                 " echo 'This master has no data, and waits for Drover to admit it.';"
                 " while [ -s " WAITING_PATH " ]; do sleep 0.2; done; fi; exec \"$@\"";
    seaweed_wrap_command(pod, script);
}

enum disk { DISK_UNKNOWN, DISK_INTACT, DISK_WAITING, DISK_ADMITTED };

static struct outcome run(struct pass *p, const struct member *m, const char *script,
                          const struct answer **answer)
{
    struct exec_call call = { .argv = (const char *const[]){ "sh", "-c", script, NULL } };
    return pass_exec(p, m, &call, answer);
}

static struct outcome look(struct pass *p, const struct member *m, enum disk *disk)
{
    const struct answer *answer;
    TRY(run(p, m,
            HAS_DATA "if has_data; then echo intact; elif [ -s " WAITING_PATH
                     " ]; then echo waiting;"
                     " elif [ -e " WAITING_PATH " ]; then echo admitted; fi",
            &answer));
    *disk = starts_with(answer->body, "intact")     ? DISK_INTACT
            : starts_with(answer->body, "waiting")  ? DISK_WAITING
            : starts_with(answer->body, "admitted") ? DISK_ADMITTED
                                                    : DISK_UNKNOWN;
    if (answer->failure && member_is_reachable(m) && !member_is_ready(m))
        return waiting(REASON_PROGRESSING, "cannot ask %s whether it has its data: %s", m->name,
                       answer->failure);
    return DONE;
}

static struct outcome look_at(struct pass *p, const struct component *c, bool all, enum disk *disks)
{
    struct outcome outcome = DONE;
    each_member(m, c)
        if (all || (member_is_reachable(m) && !member_is_ready(m) && !m->health->healthy))
            outcome = combine(outcome, look(p, m, &disks[m - c->members]));
    return outcome;
}

static int count(const struct component *c, const enum disk *disks, enum disk kind)
{
    int found = 0;
    for (int i = 0; i < c->member_count; i++)
        found += disks[i] == kind;
    return found;
}

/* The last ones first, since only the first by name ever founds a cluster. */
static struct outcome admit(struct pass *p, const struct component *c, const enum disk *disks,
                            int places, bool may_found)
{
    struct outcome outcome = DONE;
    for (int i = c->member_count - 1; i >= !may_found && places > 0; i--) {
        const struct answer *answer;
        if (disks[i] != DISK_WAITING)
            continue;
        places--;
        outcome = combine(outcome, run(p, &c->members[i], ": >" WAITING_PATH, &answer));
    }
    return outcome;
}

static struct outcome admit_without_leader(struct pass *p, const struct component *c,
                                           enum disk *disks)
{
    TRY(look_at(p, c, true, disks));
    each_member(m, c) {
        const struct child *claim = m->claim;
        if (disks[m - c->members] == DISK_UNKNOWN && claim && claim->claim.bound &&
            !claim->claim.lost)
            return waiting(REASON_MASTER_HAS_NO_DATA,
                           "%d master(s) have no data, and wait for %s, which may have it; bring "
                           "that back, or delete claim %s to give it up",
                           count(c, disks, DISK_WAITING), m->name, claim->name);
    }
    int intact = count(c, disks, DISK_INTACT);
    if (!intact)
        return admit(p, c, disks, c->member_count, true);
    /* With no vote to spare, the winner needs that of every intact master, so none knows more. */
    int places = c->member_count / 2 + 1 - intact - count(c, disks, DISK_ADMITTED);
    TRY(admit(p, c, disks, places, false));
    return waiting(REASON_MASTER_HAS_NO_DATA, "%d master(s) have no data, and wait for a leader",
                   count(c, disks, DISK_WAITING));
}

struct outcome seaweed_admit_masters(struct pass *p, const struct component *c)
{
    if (!seaweed_is_closed(cluster_of(p)) || is_preview(p) || cluster_of(p)->paused)
        return DONE;
    enum disk *disks = keep_zeroed(c->member_count, sizeof(*disks));
    TRY(look_at(p, c, false, disks));
    if (!count(c, disks, DISK_WAITING))
        return DONE;
    if (!cluster_of(p)->initialised)
        return admit(p, c, disks, c->member_count, true);
    TRY(require_fresh_health(p));
    /* A master is Ready only with a leader, so the pods can vouch when we cannot ask. */
    enum availability availability = cluster_of(p)->health.availability;
    bool has_leader = availability == AVAILABLE ||
                      (availability == AVAILABILITY_UNKNOWN && seaweed_most_are_ready(c));
    return has_leader ? admit(p, c, disks, c->member_count, true)
                      : admit_without_leader(p, c, disks);
}
