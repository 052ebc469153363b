#include "worker/schedule/request_limiter.h"

#include <assert.h>
#include <uthash.h>
#include <utlist.h>

#define LEAST_ON_PROBATION 2 /* requests in flight, for all namespaces together */

/* One namespace. It is in the ring while any of its permits waits. */
struct gate_line {
    UT_hash_handle hh;
    struct gate_line *prev, *next, *prev_on_probation, *next_on_probation;
    struct permit *urgent, *ordinary;
    int in_flight;
    millis paused_until, probation_until; /* 0 for none */
    bool unanswered;                      /* since its last timeout */
    char namespace[];
};

static struct gate_line *find_line(const struct gate *gate, const char *namespace)
{
    struct gate_line *line;
    HASH_FIND_STR(gate->lines, namespace, line);
    return line;
}

static struct permit *first_waiting(const struct gate_line *line)
{
    return line->urgent ? line->urgent : line->ordinary;
}

static struct permit **waiting_list(const struct permit *permit)
{
    return permit->urgent ? &permit->line->urgent : &permit->line->ordinary;
}

void gate_join(struct gate *gate, struct permit *permit, const char *namespace, bool urgent)
{
    struct gate_line *line = find_line(gate, namespace);
    if (!line) {
        size_t size = strlen(namespace) + 1;
        line = xcalloc(1, sizeof(*line) + size);
        memcpy(line->namespace, namespace, size);
        HASH_ADD_STR(gate->lines, namespace, line);
    }
    if (!first_waiting(line))
        DL_APPEND(gate->ring, line);
    *permit = (struct permit){ .state = PERMIT_WAITING, .line = line, .urgent = urgent };
    DL_APPEND(*waiting_list(permit), permit);
    gate->waiting++;
}

static void stop_waiting(struct gate *gate, struct permit *permit)
{
    DL_DELETE(*waiting_list(permit), permit);
    gate->waiting--;
    if (!first_waiting(permit->line))
        DL_DELETE(gate->ring, permit->line);
}

static void give_up_place(struct gate *gate, struct permit *permit)
{
    DL_DELETE(gate->admitted, permit);
    gate->places_taken--;
}

static void drop_if_unused(struct gate *gate, struct gate_line *line)
{
    if (!line->in_flight && !first_waiting(line) && !line->probation_until) {
        assert(gate->lines);
        HASH_DEL(gate->lines, line);
        free(line);
    }
}

static void count_in_flight(struct gate *gate, struct gate_line *line, int change)
{
    line->in_flight += change;
    if (line->probation_until)
        gate->probation.in_flight += change;
}

static void let_off(struct gate *gate, struct gate_line *line)
{
    DL_DELETE2(gate->probation.lines, line, prev_on_probation, next_on_probation);
    gate->probation.count--;
    gate->probation.in_flight -= line->in_flight;
    line->probation_until = 0;
}

static void put_on_probation(struct gate *gate, struct gate_line *line, millis now)
{
    DL_APPEND2(gate->probation.lines, line, prev_on_probation, next_on_probation);
    gate->probation.count++;
    gate->probation.in_flight += line->in_flight;
    line->probation_until = now + gate->limits.probation;
}

/* Time spent waiting for a turn says nothing of the server, so it takes an answer as well. */
static void end_probations(struct gate *gate, millis now)
{
    for (struct gate_line *line; (line = gate->probation.lines) && line->probation_until <= now;) {
        let_off(gate, line);
        if (line->unanswered && (line->in_flight || first_waiting(line)))
            put_on_probation(gate, line, now);
        drop_if_unused(gate, line);
    }
}

void gate_finish(struct gate *gate, const struct permit *permit, bool failed, millis now)
{
    struct gate_line *line = permit->line;
    line->unanswered = failed && now - permit->admitted_at >= gate->limits.overdue_after;
    if (!line->unanswered || !gate->limits.probation)
        return;
    if (line->probation_until)
        let_off(gate, line);
    put_on_probation(gate, line, now);
}

static bool probation_is_full(const struct gate *gate)
{
    return gate->probation.in_flight >=
           MAX(gate->limits.per_namespace / gate->probation.count, LEAST_ON_PROBATION);
}

static millis next_overdue_at(const struct gate *gate)
{
    if (!gate->admitted || gate->overdue >= gate->limits.overdue)
        return NEVER;
    return gate->admitted->admitted_at + gate->limits.overdue_after;
}

static bool has_room(const struct gate *gate, const struct gate_line *line)
{
    int places = gate->limits.places - (line->in_flight ? gate->limits.reserved : 0);
    return gate->places_taken < places && line->in_flight < gate->limits.per_namespace;
}

static struct permit *admit_from(struct gate *gate, struct gate_line *line, millis now)
{
    struct permit *permit = first_waiting(line);
    stop_waiting(gate, permit);
    if (first_waiting(line)) {
        DL_DELETE(gate->ring, line);
        DL_APPEND(gate->ring, line);
    }
    permit->state = PERMIT_ADMITTED;
    permit->admitted_at = now;
    DL_APPEND(gate->admitted, permit);
    gate->places_taken++;
    count_in_flight(gate, line, 1);
    return permit;
}

struct permit *gate_admit(struct gate *gate, millis now)
{
    while (gate->admitted && next_overdue_at(gate) <= now) {
        gate->admitted->state = PERMIT_OVERDUE;
        gate->overdue++;
        struct permit *oldest = gate->admitted;
        give_up_place(gate, oldest);
    }
    end_probations(gate, now);

    gate->retry_at = gate->waiting ? next_overdue_at(gate) : NEVER;
    if (gate->places_taken >= gate->limits.places)
        return NULL;
    struct gate_line *line;
    DL_FOREACH(gate->ring, line) {
        if (line->paused_until > now)
            gate->retry_at = MIN(gate->retry_at, line->paused_until);
        else if (line->probation_until && probation_is_full(gate))
            gate->retry_at = MIN(gate->retry_at, gate->probation.lines->probation_until);
        else if (has_room(gate, line))
            return admit_from(gate, line, now);
    }
    return NULL;
}

void gate_leave(struct gate *gate, struct permit *permit)
{
    struct gate_line *line = permit->line;
    assert(permit->state != PERMIT_IDLE);
    if (permit->state == PERMIT_WAITING)
        stop_waiting(gate, permit);
    else
        count_in_flight(gate, line, -1);
    if (permit->state == PERMIT_ADMITTED)
        give_up_place(gate, permit);
    if (permit->state == PERMIT_OVERDUE)
        gate->overdue--;
    *permit = (struct permit){ 0 };
    drop_if_unused(gate, line);
}

void gate_free(struct gate *gate)
{
    end_probations(gate, NEVER);
}

void gate_pause(struct permit *permit, millis until)
{
    permit->line->paused_until = MAX(permit->line->paused_until, until);
}

bool gate_has_waiting(const struct gate *gate, const char *namespace)
{
    const struct gate_line *line = find_line(gate, namespace);
    return line && first_waiting(line);
}
