/* The Observe stage: keeps an answer to "how is the database?" that fits the pods as they are. */
#include "worker/pass/pass.h"

#define FRESH (1500)                     /* young enough to act on */
#define LONGEST_CONFIRMATION (6 * HOURS) /* since the last whole answer */
#define LONGEST_STRETCH (1 * HOURS)
#define WATCH_AFTER_DISRUPTION (1 * DAYS)
#define AILING_INTERVAL (5 * SECONDS) /* between probes while something is wrong */

void health_note_member(struct health *health, const struct member *member, json_t *facts)
{
    json_object_set_new(health->members, member->name, facts);
}

bool health_says(const struct health *health, const struct member *member, const char *fact)
{
    return true_at(health->members, member->name, fact);
}

bool is_healthy(const struct health *health)
{
    return health->availability == AVAILABLE && !health->problem;
}

/* An answer about other pods or other members is no answer. */
static uint64_t describe_subject(const struct cluster *cluster)
{
    uint64_t subject = hash_number(HASH_START, cluster->initialised);
    each_component(c, cluster) {
        each_member(m, c) {
            subject = hash_text(hash_number(hash_text(subject, m->name), m->state), m->id);
            subject = hash_text(subject, m->pod ? m->pod->uid : NULL);
            subject = hash_number(subject, 2 * member_is_reachable(m) + member_is_ready(m));
        }
    }
    return hash_text(subject, string_at(cluster->record, "databaseId"));
}

/* Answers without asking where nobody could be asked. */
static bool is_beyond_asking(struct pass *p)
{
    int running = 0, reachable = 0;
    each_component(c, p->cluster) {
        each_member(m, c) {
            running += m->pod && m->pod->pod.running;
            reachable += member_is_reachable(m);
        }
    }
    if (reachable)
        return false;
    p->health.current = true;
    p->health.problem = running ? "no pod has an address" : "no pod is running";
    if (!running && p->cluster->initialised)
        p->health.availability = UNAVAILABLE;
    return true;
}

millis resting_probe_interval(const struct environment *environment)
{
    millis step = environment->probe_interval;
    millis least = environment->fleet_clusters * SECONDS / MAX(environment->probe_rate, 1);
    return MAX((MIN(least, LONGEST_STRETCH) + step - 1) / step, 1) * step;
}

/* A rollout judges the clusters that it has disrupted by their health. */
static millis healthy_interval(const struct pass *p)
{
    millis since = 0;
    parse_time(string_at(p->disruption, "since"), &since);
    bool is_watched = p->cluster->engine->learns_from_health || p->journal ||
                      p->now.unix_time < since + WATCH_AFTER_DISRUPTION;
    return is_watched ? p->environment->probe_interval : resting_probe_interval(p->environment);
}

static void schedule(struct pass *p, const struct health *health)
{
    struct tenant *tenant = p->tenant;
    bool is_well = is_healthy(health) && !health->outage;
    millis interval = is_well ? healthy_interval(p) : p->environment->probe_interval;
    if (!is_well && health->availability != AVAILABILITY_UNKNOWN)
        interval = MIN(interval, AILING_INTERVAL);
    /* Each cluster has its own moment, so those that were first probed together part at once. */
    uint64_t phase = hash_text(hash_text(HASH_START, tenant->namespace), tenant->name) >> 24;
    tenant->health.due_at = p->now.boot + interval - (p->now.boot + (millis)phase) % interval;
}

struct health last_health(struct pass *p)
{
    const json_t *stored = keep(p->cluster, json_parse(span_of(p->tenant->health.text), NULL));
    return (struct health){
        .availability = (enum availability)integer_at(stored, "availability"),
        .problem = string_at(stored, "problem"),
        .warning = string_at(stored, "warning"),
        .outage = string_at(stored, "outage"),
        .database_id = string_at(stored, "id"),
        .members = json_at(stored, "members"),
        .facts = json_at(stored, "facts"),
        .current = true,
        .was_asked = true,
    };
}

static void store(struct pass *p, const struct health *health, uint64_t subject)
{
    struct tenant *tenant = p->tenant;
    json_auto_t *stored =
        json_make("{availability: %d, problem: %s, warning: %s, outage: %s, id: %s,"
                  " members: %p, facts: %p}",
                  (int)health->availability, health->problem, health->warning, health->outage,
                  health->database_id, json_share(health->members), json_share(health->facts));
    free(tenant->health.text);
    tenant->health.text = json_text(stored);
    if (!is_healthy(health) || tenant->health.subject != subject || !tenant->health.was_healthy)
        tenant->health.healthy_since = p->now.boot;
    tenant->health.was_healthy = is_healthy(health);
    tenant->health.is_wanted = false;
    tenant->health.subject = subject;
    tenant->health.observed_at = p->now.boot;

    schedule(p, health);
}

/* It leaves observed_at alone, so whatever is about to act still gets a whole answer. */
static enum verdict confirm(struct pass *p, uint64_t subject)
{
    struct tenant *tenant = p->tenant;
    bool is_routine = tenant->health.subject == subject && tenant->health.was_healthy &&
                      !tenant->health.is_wanted &&
                      p->now.boot < tenant->health.observed_at + LONGEST_CONFIRMATION;
    if (!is_routine || !p->cluster->engine->confirm ||
        healthy_interval(p) == p->environment->probe_interval)
        return STEP_FAILED;
    struct health last = last_health(p);
    enum verdict verdict = last.outage ? STEP_FAILED : p->cluster->engine->confirm(p, &last);
    if (verdict == STEP_DONE)
        schedule(p, &last);
    /* Its answers are not to be mixed with the later ones of a whole check. */
    tenant->health.is_wanted = verdict == STEP_FAILED;
    if (verdict == STEP_FAILED && p->round)
        tenant_drop_round(tenant, TAKE(p->round));
    return verdict;
}

static void probe(struct pass *p, uint64_t subject)
{
    struct health health = {
        .members = keep(p->cluster, json_object()),
        .facts = keep(p->cluster, json_object()),
    };
    pass_enter(p, "observe", subject);
    p->observing = true;
    enum verdict verdict = confirm(p, subject);
    bool is_confirmed = verdict == STEP_DONE;
    if (verdict == STEP_FAILED)
        verdict = p->cluster->engine->observe(p, &health);
    p->observing = false;
    if (verdict != STEP_DONE && p->asking)
        return;
    if (verdict != STEP_DONE)
        health = (struct health){ .problem = p->latest.message };
    if (!is_confirmed)
        store(p, &health, subject);
    if (p->round)
        tenant_drop_round(p->tenant, TAKE(p->round));
}

void observe(struct pass *p)
{
    struct tenant *tenant = p->tenant;
    if (is_beyond_asking(p))
        return;
    uint64_t subject = describe_subject(p->cluster);
    if (tenant->health.subject != subject || p->now.boot >= tenant->health.due_at)
        probe(p, subject);
    if (tenant->health.subject != subject)
        return;
    if (tenant->health.due_at > p->now.boot)
        pass_wake_at(p, tenant->health.due_at);
    if (p->now.boot > tenant->health.due_at + p->environment->probe_interval + 30 * SECONDS)
        return;

    p->health = last_health(p);
}

enum verdict require_fresh_health(struct pass *p)
{
    struct tenant *tenant = p->tenant;
    if (p->health.current && !p->health.was_asked)
        return STEP_DONE;
    millis stale_at = tenant->health.observed_at + FRESH;
    if (p->health.current && p->now.boot < stale_at) {
        pass_wake_at(p, stale_at); /* should the caller go on waiting */
        return STEP_DONE;
    }
    tenant->health.is_wanted = true;
    if (p->health.current && tenant->health.due_at > p->now.boot) {
        tenant->health.due_at = p->now.boot;
        pass_wake_at(p, p->now.boot);
    }
    return pass_await_reply(p, "checking the database's health");
}

enum verdict require_available(struct pass *p)
{
    TRY(require_fresh_health(p));
    if (p->health.availability == AVAILABLE)
        return STEP_DONE;
    return pass_wait(p, "Unhealthy", "the database %s: %s",
                     p->health.availability == UNAVAILABLE ? "is unavailable" : "cannot be asked",
                     p->health.problem ? p->health.problem : "it gives no reason");
}

enum verdict require_healthy(struct pass *p)
{
    TRY(require_available(p));
    if (p->health.problem)
        return pass_wait(p, "Unhealthy", "the database is not healthy: %s", p->health.problem);
    return STEP_DONE;
}

enum verdict require_healthy_for(struct pass *p, millis settling_wait)
{
    TRY(require_healthy(p));
    millis held = p->tenant->health.observed_at - p->tenant->health.healthy_since;
    if (held < pass_settling(p, settling_wait))
        return pass_wait(p, "Settling", "the database must stay healthy for a while");
    return STEP_DONE;
}
