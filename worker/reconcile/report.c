/* The Report stage: says how the cluster is and what it waits for, and writes only what changed. */
#include "drover/scan.h"
#include "worker/ops/ops.h"
#include "worker/pass/record.h"
#include "worker/reconcile/trouble.h"
#include "worker/steps/certificates.h"

#define PROGRESS_INTERVAL (3 * SECONDS)  /* between writes that only show progress */
#define START_UP_INTERVAL (10 * SECONDS) /* likewise, while a new cluster's pods start as usual */
#define LONGEST_DEFERRAL (5 * SECONDS)   /* of a report, while replies keep coming */
#define ANNOUNCE_AFTER (10 * SECONDS)    /* a shorter wait is not worth an event */
#define LONGEST_ROUTINE (10 * MINUTES)   /* of a wait that is part of ordinary work */

static void judge_availability(struct pass *p)
{
    const struct health *health = &p->health;
    if (!health->current && status_condition(p->status, "Available"))
        return; /* the last answer stands for the moment that the next one takes */
    const char *problem = health->problem ? health->problem : health->warning;
    if (health->availability == AVAILABLE && health->outage)
        pass_condition(p, "Available", false, "Unavailable", health->outage);
    else if (health->availability == AVAILABLE && !p->formed && !has_client_secret(p))
        pass_condition(p, "Available", false, "Unavailable", "clients have no Secret yet");
    else if (health->availability == AVAILABLE)
        pass_condition(p, "Available", true, problem ? "Degraded" : "Healthy",
                       problem ? problem : "the database answers and has quorum");
    else
        pass_condition(p, "Available", false, "Unavailable", problem ? problem : "no answer yet");
    if (health->availability == AVAILABILITY_UNKNOWN)
        json_object_update_new(json_at(p->conditions, "Available"),
                               json_make("{status: Unknown, reason: Unreachable}"));
}

static void judge_spread(struct pass *p)
{
    bool placed = false;
    each_component(c, p->cluster) {
        each_member(m, c) {
            const char *node = m->pod && c->role->ops ? m->pod->pod.node : NULL;
            placed |= node != NULL;
            for (const struct member *other = c->members; node && other < m; other++) {
                if (!other->pod || !equal(other->pod->pod.node, node))
                    continue;
                pass_condition(p, "Spread", false, "SharedNode",
                               textf(p->cluster,
                                     "not spread: %s and %s share node %s, and would "
                                     "be lost together",
                                     other->name, m->name, node));
                return;
            }
        }
    }
    if (placed)
        pass_condition(p, "Spread", true, "DistinctNodes",
                       "no two members of a component share a node");
}

static void judge_readiness(struct pass *p)
{
    const json_t *available = json_at(p->conditions, "Available");
    available = available ? available : status_condition(p->status, "Available");
    bool asleep = true_at(p->cluster->spec, "hibernate");
    p->step = "health";
    if (!asleep && equal(string_at(available, "status"), "False"))
        pass_wait(p, "Unavailable", "the database is unavailable: %s",
                  string_at(available, "message"));

    const struct blocker *blocker = &p->blocker;
    const char *reason = blocker->reason ? blocker->reason : asleep ? "Hibernated" : "Reconciled";
    const char *message = blocker->reason ? blocker->message : "the spec is in effect";
    pass_condition(p, "Ready", !blocker->reason, reason, message);
    pass_condition(p, "Reconciling", blocker->reason && !blocker->stalls && !p->paused,
                   p->paused ? REASON_PAUSED : reason, blocker->stalls ? "" : message);
    pass_condition(p, "Stalled", blocker->stalls, blocker->stalls ? reason : "NotStalled",
                   blocker->stalls ? message : "");
}

static json_t *build_conditions(struct pass *p)
{
    json_t *conditions = json_array();
    each_element(old, json_at(p->status, "conditions"))
        json_array_append(conditions, old);
    each_field(type, fresh, p->conditions) {
        const json_t *old = status_condition(p->status, type);
        size_t place = 0;
        while (place < json_array_size(conditions) && json_array_get(conditions, place) != old)
            place++;
        if (json_is_null(fresh)) {
            json_array_remove(conditions, place);
            continue;
        }
        bool flipped = !equal(string_at(old, "status"), string_at(fresh, "status"));
        const char *since = flipped ? keep_text(p->cluster, format_time(p->now.unix_time))
                                    : string_at(old, "lastTransitionTime");
        json_t *condition = json_make("{type: %s, lastTransitionTime: %s, observedGeneration: %ld}",
                                      type, since, p->cluster->generation);
        json_object_update(condition, fresh);
        if (old)
            json_array_set_new(conditions, place, condition);
        else
            json_array_append_new(conditions, condition);
    }
    return conditions;
}

static json_t *describe_member(const struct pass *p, const struct member *m)
{
    const json_t *seen = json_at(p->health.members, m->name);
    const char *health = !seen ? "Unknown" : true_at(seen, "healthy") ? "Healthy" : "Unhealthy";
    bool leader = true_at(seen, "leader");
    const json_t *old = json_find(json_at(p->status, "members"), "name", m->name);
    if (!p->health.current && old) {
        health = string_at(old, "health");
        leader = true_at(old, "leader");
    }
    return json_make("{name: %s, component: %s, id: %s, state: %s, health: %s, leader: %p}",
                     m->name, m->component->name, m->id, member_state_name(m->state), health,
                     leader ? json_true() : NULL);
}

static void describe_cluster(struct pass *p, json_t *status)
{
    const struct cluster *cluster = p->cluster;
    json_t *components = json_object(), *members = json_array();
    int all_ready = 0, all_wanted = 0;
    each_component(c, cluster) {
        int ready = 0, wanted = component_pod_count(c);
        each_member(m, c) {
            ready += member_wants_pod(m) && member_is_ready(m);
            if (c->role->ops || c->role->workload == POD_GROUPS)
                json_array_append_new(members, describe_member(p, m));
        }
        if (c->member_count)
            json_put(components, json_make("{replicas: %d, ready: %d}", wanted, ready), c->name);
        all_ready += ready;
        all_wanted += wanted;
    }
    const char *running = equal(string_at(p->journal, "type"), "Upgrade")
                              ? string_at(p->journal, "from")
                              : cluster->release.text;
    json_object_update_new(status, json_make("{version: %s, endpoints: %p, components: %p,"
                                             " members: %p, readyPods: %d/%d}",
                                             running, cluster->engine->endpoints(cluster),
                                             components, members, all_ready, all_wanted));
}

static const char *phase_of(const struct pass *p)
{
    if (p->blocker.stalls)
        return "Stalled";
    if (p->paused)
        return "Paused";
    if (!p->blocker.reason)
        return true_at(p->cluster->spec, "hibernate") ? "Hibernated" : "Ready";
    if (!p->formed)
        return "Creating";
    if (equal(p->blocker.reason, REASON_PERMIT))
        return "Waiting";
    return p->journal ? "Updating" : "NotReady";
}

/* It travels with a write that is due anyway: that of observedGeneration. */
static void accept_spec(struct pass *p, json_t *status)
{
    if (p->spec_is_refused || !p->formed || p->writing || p->blocker.is_passing ||
        equal(p->blocker.reason, REASON_INVALID))
        return;
    struct span spec = scan_at(span_of(p->tenant->resource->text), "spec");
    json_put(status, spec.length <= LARGEST_KEPT_SPEC ? json_stringn(spec.data, spec.length) : NULL,
             "acceptedSpec");
}

static json_t *build_status(struct pass *p)
{
    json_t *status = json_is_object(p->status) ? json_copy((json_t *)p->status) : json_object();
    if (p->is_attached) {
        judge_availability(p);
        judge_spread(p);
        judge_revision(p);
        judge_rotation(p);
        accept_spec(p, status);
        describe_cluster(p, status);
    }
    judge_readiness(p);
    judge_expiry(p);
    json_put(status, json_integer(p->cluster->generation), "observedGeneration");
    json_put(status, build_conditions(p), "conditions");
    json_put(status, json_string(phase_of(p)), "phase");
    json_put(status, json_string(p->blocker.step), "step");
    json_put(status, p->formed ? json_true() : NULL, "formed");
    json_put(status, json_share(p->journal), "operation");
    json_put(status, json_share(p->disruption), "disruption");
    json_put(status, json_share(p->backup), "backup");
    json_put(status, describe_progress(p), "progress");
    json_put(status, describe_wait(p, status), "waitingFor");
    json_put(status, degraded_since(p, status), "degradedSince");
    return status;
}

static bool differs(const json_t *a, const json_t *b)
{
    return a != b && !json_equal(a, b);
}

static bool condition_flips(const struct pass *p, const char *type)
{
    const char *fresh = string_at(p->conditions, type, "status");
    return fresh && !equal(fresh, string_at(status_condition(p->status, type), "status"));
}

/* Whether the pass knows what it waits for, or is about to find out. */
static bool is_conclusive(const struct pass *p)
{
    bool awaits_health = p->is_attached && !p->health.current && !p->blocker.reason;
    return !p->writing && !p->blocker.is_passing && !awaits_health;
}

/* These are written before they are acted on. */
static bool has_promises(const struct pass *p)
{
    return differs(p->journal, json_at(p->status, "operation")) ||
           differs(p->disruption, json_at(p->status, "disruption")) ||
           differs(p->backup, json_at(p->status, "backup"));
}

static millis deferral_ends_at(struct pass *p)
{
    if (!p->tenant->report.deferred_since)
        p->tenant->report.deferred_since = p->now.boot;
    return p->tenant->report.deferred_since + LONGEST_DEFERRAL;
}

/* When a status that differs from the stored one is worth a write. */
static millis write_due_at(struct pass *p, const json_t *status)
{
    struct tenant *tenant = p->tenant;
    if (has_promises(p))
        return 0;
    bool is_news = condition_flips(p, "Ready") || condition_flips(p, "Stalled") ||
                   condition_flips(p, "Available") || condition_flips(p, "VersionChecked") ||
                   differs(json_at(status, "formed"), json_at(p->status, "formed")) ||
                   p->cluster->generation != integer_at(p->status, "observedGeneration");
    millis interval = !p->formed && p->blocker.is_usual ? START_UP_INTERVAL : PROGRESS_INTERVAL;
    if (is_conclusive(p))
        return is_news ? 0 : tenant->report.written_at + interval;
    return deferral_ends_at(p);
}

/* Whether the wait is a part of starting or of an operation, with nothing known to be wrong. */
static bool is_routine(const struct pass *p)
{
    static const char *const always[] = { "Progressing", "Settling", "Stopping",  "Terminating",
                                          "JobRunning",  "Resizing", "Restoring", NULL };
    static const char *const in_operation[] = { "Unhealthy", "Unavailable", "MembershipChange",
                                                NULL };
    return p->blocker.is_usual || is_listed(always, p->blocker.reason) ||
           ((p->journal || !p->formed) && is_listed(in_operation, p->blocker.reason));
}

static void announce_blocker(struct pass *p)
{
    struct tenant *tenant = p->tenant;
    const struct blocker *blocker = &p->blocker;
    uint64_t subject = hash_text(hash_text(HASH_START, blocker->reason), blocker->message);
    if (tenant->report.blocker != subject) {
        tenant->report.blocker = subject;
        tenant->report.blocked_since = p->now.boot;
        tenant->report.announced = false;
    }
    /* Thousands may wait for a permit, and that is no cause for a warning. */
    if (!blocker->reason || tenant->report.announced || equal(blocker->reason, REASON_PERMIT) ||
        equal(blocker->reason, REASON_PAUSED))
        return;
    bool is_refusal = blocker->stalls || equal(blocker->reason, REASON_QUOTA);
    millis due_at = tenant->report.blocked_since + (is_refusal      ? 0
                                                    : is_routine(p) ? LONGEST_ROUTINE
                                                                    : ANNOUNCE_AFTER);
    if (p->now.boot < due_at) {
        pass_wake_at(p, due_at);
        return;
    }
    tenant->report.announced = true;
    pass_event(p, "Warning", blocker->reason, "%s", blocker->message);
}

void report(struct pass *p)
{
    struct tenant *tenant = p->tenant;
    /* The reply brings another pass, and until then this status would not be written. */
    if (p->writing && !p->blocker.stalls && !has_promises(p) && p->now.boot < deferral_ends_at(p)) {
        p->effects.outcome = OUTCOME_WORKING;
        return;
    }
    json_auto_t *status = build_status(p);
    p->effects.outcome = p->blocker.stalls   ? OUTCOME_STALLED
                         : !is_conclusive(p) ? OUTCOME_WORKING
                         : p->blocker.reason ? OUTCOME_WAITING
                                             : OUTCOME_SETTLED;
    if (is_conclusive(p)) {
        tenant->report.deferred_since = 0;
        announce_blocker(p);
    }
    if (json_equal(status, p->status) || p->writing_resource)
        return;
    millis due_at = write_due_at(p, status);
    if (p->now.boot < due_at) {
        pass_wake_at(p, due_at);
        return;
    }

    bool turns_ready = !p->blocker.reason && condition_flips(p, "Ready");
    pass_write_status(p, tenant->resource, json_share(status));
    if (!p->writing_resource)
        return;
    tenant->report.written_at = p->now.boot;
    tenant->report.deferred_since = 0;
    if (turns_ready)
        pass_event(p, "Normal", "Ready", "the spec is in effect");
}
