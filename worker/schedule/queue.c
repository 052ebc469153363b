#include "worker/schedule/queue.h"

#include <utlist.h>

void queue_free(struct queue *queue)
{
    free(queue->heap);
    *queue = (struct queue){ 0 };
}

/* Turns ---------------------------------------------------------------------------------------- */

static void leave_ring(struct lane_turn **ring, struct lane_turn *turn)
{
    DL_DELETE(*ring, turn);
    turn->lane = NULL;
}

static void keep_in_ring(struct lane_turn **ring, struct lane_turn *turn, struct lane *lane,
                         bool has_work)
{
    bool belongs = has_work && !lane->stalled;
    if (belongs && !turn->lane) {
        turn->lane = lane;
        DL_APPEND(*ring, turn);
    } else if (!belongs && turn->lane) {
        leave_ring(ring, turn);
    }
}

static void update_rings(struct queue *queue, struct lane *lane)
{
    keep_in_ring(&queue->change_ring, &lane->change_turn, lane,
                 lane->due[URGENCY_UNDER_WAY] || lane->due[URGENCY_NEW]);
    keep_in_ring(&queue->routine_ring, &lane->routine_turn, lane, lane->due[URGENCY_ROUTINE]);
}

static bool is_in_line(const struct ticket *ticket)
{
    return ticket->urgency != URGENCY_NONE && !ticket->held;
}

static void move(struct queue *queue, struct ticket *ticket, enum urgency urgency, bool held)
{
    if (ticket->urgency == urgency && ticket->held == held)
        return;
    if (is_in_line(ticket)) {
        DL_DELETE(ticket->lane->due[ticket->urgency], ticket);
        queue->depth--;
    }
    ticket->urgency = urgency;
    ticket->held = held;
    if (is_in_line(ticket)) {
        DL_APPEND(ticket->lane->due[urgency], ticket);
        queue->depth++;
    }
    update_rings(queue, ticket->lane);
}

void queue_add(struct queue *queue, struct ticket *ticket, enum urgency urgency, millis now)
{
    if (ticket->urgency == URGENCY_NONE) {
        ticket->due_since = now;
        queue->adds++;
    }
    move(queue, ticket, MAX(urgency, ticket->urgency), ticket->held);
}

void queue_forget(struct queue *queue, struct ticket *ticket)
{
    move(queue, ticket, URGENCY_NONE, ticket->held);
    queue_wake_at(queue, ticket, NEVER);
}

void queue_hold(struct queue *queue, struct ticket *ticket, bool held)
{
    move(queue, ticket, ticket->urgency, held);
}

void queue_stall(struct queue *queue, struct lane *lane, bool stalled)
{
    lane->stalled = stalled;
    update_rings(queue, lane);
}

/* Timers: a binary heap, counted from 1 -------------------------------------------------------- */

static void put_in_heap(struct queue *queue, size_t place, struct ticket *ticket)
{
    queue->heap[place] = ticket;
    ticket->heap_place = place;
}

/* Fills the hole at `place` with the ticket, moving it up or down to where it belongs. */
static void sift(struct queue *queue, size_t place, struct ticket *ticket)
{
    struct ticket **heap = queue->heap;
    for (; place > 1 && heap[place / 2]->wake_at > ticket->wake_at; place /= 2)
        put_in_heap(queue, place, heap[place / 2]);
    for (size_t child; (child = 2 * place) <= queue->heap_size; place = child) {
        if (child < queue->heap_size && heap[child + 1]->wake_at < heap[child]->wake_at)
            child++;
        if (heap[child]->wake_at >= ticket->wake_at)
            break;
        put_in_heap(queue, place, heap[child]);
    }
    put_in_heap(queue, place, ticket);
}

void queue_wake_at(struct queue *queue, struct ticket *ticket, millis when)
{
    if (ticket->heap_place) {
        struct ticket *last = queue->heap[queue->heap_size--];
        if (last != ticket)
            sift(queue, ticket->heap_place, last);
        ticket->heap_place = 0;
    }
    if (when == NEVER)
        return;
    if (++queue->heap_size >= queue->heap_capacity) {
        queue->heap_capacity = 2 * queue->heap_size;
        queue->heap = xrealloc(queue->heap, queue->heap_capacity * sizeof(*queue->heap));
    }
    ticket->wake_at = when;
    sift(queue, queue->heap_size, ticket);
}

void queue_wake_by(struct queue *queue, struct ticket *ticket, millis latest)
{
    if (!ticket->heap_place || ticket->wake_at > latest)
        queue_wake_at(queue, ticket, latest);
}

static millis earliest_timer(const struct queue *queue)
{
    return queue->heap_size ? queue->heap[1]->wake_at : NEVER;
}

/* Taking --------------------------------------------------------------------------------------- */

struct ticket *queue_take(struct queue *queue, millis now)
{
    while (earliest_timer(queue) <= now) {
        struct ticket *woken = queue->heap[1];
        queue_wake_at(queue, woken, NEVER);
        queue_add(queue, woken, URGENCY_ROUTINE, now);
    }

    bool routine = queue->routine_ring &&
                   (!queue->change_ring || queue->changes_in_a_row >= QUEUE_ROUTINE_SHARE - 1);
    struct lane_turn **ring = routine ? &queue->routine_ring : &queue->change_ring;
    if (!*ring)
        return NULL;
    queue->changes_in_a_row = routine || !queue->routine_ring ? 0 : queue->changes_in_a_row + 1;

    struct lane *lane = (*ring)->lane;
    enum urgency change = lane->due[URGENCY_UNDER_WAY] ? URGENCY_UNDER_WAY : URGENCY_NEW;
    struct ticket *ticket = lane->due[routine ? URGENCY_ROUTINE : change];
    leave_ring(ring, *ring); /* if it has more, it joins again at the back */
    move(queue, ticket, URGENCY_NONE, false);
    return ticket;
}

millis queue_next_at(const struct queue *queue)
{
    return queue->change_ring || queue->routine_ring ? 0 : earliest_timer(queue);
}
