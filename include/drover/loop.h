/*
 * The process's one event loop. Every object here may be freed at any time, also from its own
 * callback, and is silent from then on. Destructors accept NULL.
 */
#pragma once

#include "drover/base.h"

typedef void loop_fn(void *data);

void loop_run(void); /* until loop_stop, or until nothing is left to wait for */
void loop_stop(void);

/* Releases the loop at exit. A timer, poller or signal handler not yet freed is a bug: it aborts.
 */
void loop_close(void);

/*
 * Leaves at least this long between two waits for I/O, so that each finds several events. Waking up
 * costs more than handling one. Timers are late by as much. 0 ends it.
 */
void loop_set_pace(millis pace);

/*
 * Fires once for each start, never before its deadline. Starting again replaces the deadline.
 * One that is due at once still lets I/O run first, so work in batches cannot starve the loop.
 */
struct timer;
struct timer *timer_new(loop_fn *callback, void *data);
void timer_start(struct timer *timer, millis delay);
void timer_start_at(struct timer *timer, millis deadline); /* on clock_now(); NEVER stops it */
void timer_stop(struct timer *timer);
millis timer_deadline(const struct timer *timer); /* NEVER while stopped */
void timer_free(struct timer *timer);

enum { POLLER_READ = 1, POLLER_WRITE = 2, POLLER_ERROR = 4 };
typedef void poller_fn(void *data, int events);

/* Level-triggered. A descriptor has at most one poller; free it before closing the descriptor. */
struct poller;
struct poller *poller_new(int fd, int events, poller_fn *callback, void *data);
void poller_set(struct poller *poller, int events); /* 0 pauses it, as does POLLER_ERROR arriving */
void poller_free(struct poller *poller);

struct signal_handler;
struct signal_handler *signal_handler_new(int signal_number, loop_fn *callback, void *data);
void signal_handler_free(struct signal_handler *handler);
