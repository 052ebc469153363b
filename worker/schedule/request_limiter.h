/*
 * Which request leaves next, under caps on those in flight. Namespaces take turns, and two rules
 * keep one whose requests hang from holding up the rest:
 *
 *   - the last places are reserved for namespaces that have nothing in flight;
 *   - a request that is overdue gives up its place, though it still counts against its namespace.
 *
 * A third keeps an overwhelmed server from being buried in requests that will time out in their
 * turn: namespaces that have just had a timeout are on probation, and share one namespace's cap.
 * The more of them there are, the likelier that the server is at fault, and the less they get.
 *
 * Pure: time comes in as an argument. The caller owns the permits.
 */
#pragma once

#include "drover/base.h"

struct gate_limits {
    int places;        /* in flight and not overdue */
    int reserved;      /* of the places */
    int per_namespace; /* in flight, overdue or not */
    int overdue;       /* past this many, overdue requests keep their places */
    millis overdue_after;
    millis probation; /* after a namespace's last timeout */
};

/* Starts zeroed. */
struct permit {
    enum { PERMIT_IDLE, PERMIT_WAITING, PERMIT_ADMITTED, PERMIT_OVERDUE } state;
    bool urgent;
    struct gate_line *line;
    struct permit *prev, *next;
    millis admitted_at;
};

/* Starts zeroed but for its limits. */
struct gate {
    struct gate_limits limits;
    struct gate_line *lines, *ring;
    struct permit *admitted; /* oldest first */
    int waiting, places_taken, overdue;
    struct {
        struct gate_line *lines; /* the first to be let off comes first */
        int count, in_flight;
    } probation;
    millis retry_at; /* after gate_admit returned NULL: when time alone may change that */
};

void gate_free(struct gate *gate); /* once every permit has left */

/* An urgent permit goes before the others of its namespace. */
void gate_join(struct gate *gate, struct permit *permit, const char *namespace, bool urgent);
struct permit *gate_admit(struct gate *gate, millis now);  /* NULL: none may leave now */
void gate_leave(struct gate *gate, struct permit *permit); /* waiting or in flight */

/* Admits no more of this permit's namespace until then, for as long as that has permits. */
void gate_pause(struct permit *permit, millis until);

/* Its request has ended. A failure that took long counts as a timeout, all else as an answer. */
void gate_finish(struct gate *gate, const struct permit *permit, bool failed, millis now);

bool gate_has_waiting(const struct gate *gate, const char *namespace);
