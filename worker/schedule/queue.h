/*
 * Which cluster has its pass next. Namespaces take turns, so a busy one delays a quiet one by a
 * single pass. Pure: time comes in as an argument. The caller owns tickets and lanes, and all three
 * structures start zeroed.
 */
#pragma once

#include "drover/base.h"

/* Why a pass is due, from least to most pressing. */
enum urgency {
    URGENCY_NONE,
    URGENCY_ROUTINE,   /* start-up, timers and probes */
    URGENCY_NEW,       /* a change to a cluster that has had no pass yet */
    URGENCY_UNDER_WAY, /* a change to any other, or the answer to its write */
    URGENCY_COUNT
};

/* Routine work gets one turn in this many, so that no stream of changes can starve it. */
#define QUEUE_ROUTINE_SHARE 8

/* One cluster's place. Set `lane` before anything else. */
struct ticket {
    struct lane *lane;
    struct ticket *prev, *next;
    millis due_since, wake_at;
    size_t heap_place; /* counted from 1; 0 without a timer */
    enum urgency urgency;
    bool held;
};

struct lane_turn {
    struct lane *lane; /* NULL while it is in no ring */
    struct lane_turn *prev, *next;
};

/* One namespace's tickets. */
struct lane {
    struct ticket *due[URGENCY_COUNT];
    struct lane_turn change_turn, routine_turn;
    bool stalled;
};

struct queue {
    struct lane_turn *change_ring, *routine_ring;
    struct ticket **heap;
    size_t heap_size, heap_capacity;
    size_t depth;  /* tickets that are due and not held */
    uint64_t adds; /* how often a ticket became due */
    int changes_in_a_row;
};

void queue_free(struct queue *queue);

/* A ticket is due once however often it is added, at the highest urgency given. */
void queue_add(struct queue *queue, struct ticket *ticket, enum urgency urgency, millis now);
void queue_forget(struct queue *queue, struct ticket *ticket); /* with its timer */

/* A held ticket, like those of a stalled lane, stays due but is not handed out. */
void queue_hold(struct queue *queue, struct ticket *ticket, bool held);
void queue_stall(struct queue *queue, struct lane *lane, bool stalled);

/* Replaces the ticket's timer. NEVER stops it. */
void queue_wake_at(struct queue *queue, struct ticket *ticket, millis when);
void queue_wake_by(struct queue *queue, struct ticket *ticket,
                   millis latest); /* only advances it */

/* Takes out the next ticket, or returns NULL. */
struct ticket *queue_take(struct queue *queue, millis now);

/* The earliest time at which queue_take may have something: 0 if it has now, or NEVER. */
millis queue_next_at(const struct queue *queue);
