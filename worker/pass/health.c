/* Waiting for what a health check says. */
#include "worker/pass/internal.h"

#define FRESH (1500) /* young enough to act on */

struct health last_health(struct pass *p)
{
    struct health health = health_empty(p->cluster->engine);
    struct error error;
    const json_t *kept = keep(json_parse(span_of(p->state->health.text), NULL));
    if (kept && !codec_decode(&health_codec, p->cluster->engine, kept, &health, &error)) {
        health = health_empty(p->cluster->engine);
        health.problem = textf("its answer makes no sense: health%s", error.text);
    }
    health.current = health.was_asked = true;
    return health;
}

struct outcome require_fresh_health(struct pass *p)
{
    struct cluster *cluster = p->cluster;
    struct cluster_state *state = p->state;
    if (cluster->health.current && !cluster->health.was_asked)
        return DONE;
    millis stale_at = state->health.observed_at + FRESH;
    if (cluster->health.current && p->now.boot < stale_at) {
        pass_wake_at(p, stale_at); /* should the caller go on waiting */
        return DONE;
    }
    state->health.is_wanted = true;
    if (cluster->health.current && state->health.due_at > p->now.boot) {
        state->health.due_at = p->now.boot;
        pass_wake_at(p, p->now.boot);
    }
    return pass_await_reply(p, "checking the database's health");
}

struct outcome require_available(struct pass *p)
{
    struct cluster *cluster = p->cluster;
    TRY(require_fresh_health(p));
    if (cluster->health.availability == AVAILABLE)
        return DONE;
    return waiting(REASON_UNHEALTHY, "the database %s: %s",
                   cluster->health.availability == UNAVAILABLE ? "is unavailable"
                                                               : "cannot be asked",
                   cluster->health.problem ? cluster->health.problem : "it gives no reason");
}

struct outcome require_healthy(struct pass *p)
{
    TRY(require_available(p));
    if (p->cluster->health.problem)
        return waiting(REASON_UNHEALTHY, "the database is not healthy: %s",
                       p->cluster->health.problem);
    return DONE;
}

struct outcome require_healthy_for(struct pass *p, millis settling_wait)
{
    TRY(require_healthy(p));
    millis held = p->state->health.observed_at - p->state->health.healthy_since;
    if (held < pass_settling(p, settling_wait))
        return waiting(REASON_SETTLING, "the database must stay healthy for a while");
    return DONE;
}
