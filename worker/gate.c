#include "worker/gate.h"

#include <uthash.h>
#include <utlist.h>

/* One namespace. It is in the ring while any of its permits waits. */
struct gate_line {
    UT_hash_handle hh;
    struct gate_line *prev, *next;
    struct permit *urgent, *ordinary;
    int in_flight;
    millis paused_until;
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
    line->in_flight++;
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

    gate->retry_at = gate->waiting ? next_overdue_at(gate) : NEVER;
    if (gate->places_taken >= gate->limits.places)
        return NULL;
    struct gate_line *line;
    DL_FOREACH(gate->ring, line) {
        if (line->paused_until > now)
            gate->retry_at = MIN(gate->retry_at, line->paused_until);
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
        line->in_flight--;
    if (permit->state == PERMIT_ADMITTED)
        give_up_place(gate, permit);
    if (permit->state == PERMIT_OVERDUE)
        gate->overdue--;
    *permit = (struct permit){ 0 };

    if (!line->in_flight && !first_waiting(line)) {
        HASH_DEL(gate->lines, line);
        free(line);
    }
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
