#include "drover/loop.h"

#include <stdio.h>
#include <unistd.h>
#include <utlist.h>
#include <uv.h>

struct timer {
    uv_timer_t handle;
    loop_fn *callback;
    void *data;
    millis deadline;
    uint64_t due_turn; /* not 0 while in `due.timers` */
    struct timer *prev, *next;
};

struct poller {
    uv_poll_t handle;
    poller_fn *callback;
    void *data;
};

struct signal_handler {
    uv_signal_t handle;
    loop_fn *callback;
    void *data;
};

/*
 * libuv runs a timer that restarts itself with no delay again and again, without polling. Timers
 * that are due at once therefore wait here, and run after the next poll.
 */
static struct {
    struct timer *timers;
    uint64_t turn; /* 0 until the handles exist */
    uv_check_t after_poll;
    uv_idle_t no_sleep;
    uv_prepare_t before_poll;
    millis pace, rested_at;
} due;

static void must(int result, const char *what)
{
    if (result >= 0)
        return;
    fprintf(stderr, "%s: %s\n", what, uv_strerror(result));
    abort();
}

static uv_loop_t *the_loop(void)
{
    uv_loop_t *loop = uv_default_loop();
    must(loop ? 0 : UV_EMFILE, "create the event loop");
    return loop;
}

/* Each object begins with its handle. */
static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static void fire(struct timer *timer)
{
    timer_stop(timer);
    timer->callback(timer->data);
}

static void run_due(uv_check_t *handle)
{
    uint64_t turn = due.turn++;
    while (due.timers && due.timers->due_turn <= turn)
        fire(due.timers);
    if (!due.timers)
        uv_idle_stop(&due.no_sleep);
}

static void do_nothing(uv_idle_t *handle)
{
}

static void keep_pace(uv_prepare_t *handle)
{
    if (!due.pace || due.timers)
        return;
    millis left = due.rested_at + due.pace - clock_now();
    if (left > 0)
        usleep(left * 1000);
    uv_update_time(the_loop());
    due.rested_at = clock_now();
}

static void open_hooks(void)
{
    if (due.turn)
        return;
    due.turn = 1;
    uv_idle_init(the_loop(), &due.no_sleep);
    uv_check_init(the_loop(), &due.after_poll);
    uv_check_start(&due.after_poll, run_due);
    uv_unref((uv_handle_t *)&due.after_poll);
    uv_prepare_init(the_loop(), &due.before_poll);
    uv_prepare_start(&due.before_poll, keep_pace);
    uv_unref((uv_handle_t *)&due.before_poll);
}

void loop_set_pace(millis pace)
{
    open_hooks();
    due.pace = pace;
}

static void make_due(struct timer *timer)
{
    open_hooks();
    timer->due_turn = due.turn;
    DL_APPEND(due.timers, timer);
    uv_idle_start(&due.no_sleep, do_nothing);
}

void loop_run(void)
{
    uv_run(the_loop(), UV_RUN_DEFAULT);
}

void loop_stop(void)
{
    uv_stop(the_loop());
}

void loop_close(void)
{
    while (due.timers)
        timer_stop(due.timers);
    if (due.turn) {
        uv_close((uv_handle_t *)&due.after_poll, NULL);
        uv_close((uv_handle_t *)&due.no_sleep, NULL);
        uv_close((uv_handle_t *)&due.before_poll, NULL);
        due.turn = 0;
    }
    /* Twice, since a pending loop_stop uses up the first. */
    uv_run(the_loop(), UV_RUN_NOWAIT);
    uv_run(the_loop(), UV_RUN_NOWAIT);
    if (uv_loop_close(the_loop()) != 0) {
        fputs("bug: the event loop closed with these still open:\n", stderr);
        uv_print_all_handles(the_loop(), stderr);
        abort();
    }
}

struct timer *timer_new(loop_fn *callback, void *data)
{
    struct timer *timer = xmalloc(sizeof(*timer));
    *timer = (struct timer){ .callback = callback, .data = data, .deadline = NEVER };
    uv_timer_init(the_loop(), &timer->handle);
    return timer;
}

static void on_timer(uv_timer_t *handle)
{
    struct timer *timer = (struct timer *)handle;
    millis left = timer->deadline - clock_now(); /* libuv counts from the start of its turn */
    if (left > 0)
        uv_timer_start(handle, on_timer, left, 0);
    else
        fire(timer);
}

void timer_start(struct timer *timer, millis delay)
{
    millis now = clock_now();
    timer_start_at(timer, delay > NEVER - now ? NEVER : now + delay);
}

void timer_start_at(struct timer *timer, millis deadline)
{
    if (deadline == timer->deadline)
        return;
    timer_stop(timer);
    timer->deadline = deadline;
    millis now = clock_now();
    if (deadline <= now)
        make_due(timer);
    else if (deadline != NEVER)
        uv_timer_start(&timer->handle, on_timer, deadline - now, 0);
}

void timer_stop(struct timer *timer)
{
    if (timer->due_turn)
        DL_DELETE(due.timers, timer);
    timer->due_turn = 0;
    timer->deadline = NEVER;
    uv_timer_stop(&timer->handle);
}

millis timer_deadline(const struct timer *timer)
{
    return timer->deadline;
}

void timer_free(struct timer *timer)
{
    if (!timer)
        return;
    timer_stop(timer);
    uv_close((uv_handle_t *)timer, free_handle);
}

static void on_poll(uv_poll_t *handle, int status, int ready)
{
    struct poller *poller = (struct poller *)handle;
    int events = (ready & UV_READABLE ? POLLER_READ : 0) | (ready & UV_WRITABLE ? POLLER_WRITE : 0);
    poller->callback(poller->data, status < 0 ? POLLER_ERROR : events);
}

struct poller *poller_new(int fd, int events, poller_fn *callback, void *data)
{
    struct poller *poller = xmalloc(sizeof(*poller));
    *poller = (struct poller){ .callback = callback, .data = data };
    must(uv_poll_init(the_loop(), &poller->handle, fd), "poll a descriptor");
    poller_set(poller, events);
    return poller;
}

void poller_set(struct poller *poller, int events)
{
    int mask = (events & POLLER_READ ? UV_READABLE : 0) | (events & POLLER_WRITE ? UV_WRITABLE : 0);
    must(uv_poll_start(&poller->handle, mask, on_poll), "poll a descriptor");
}

void poller_free(struct poller *poller)
{
    if (poller)
        uv_close((uv_handle_t *)poller, free_handle);
}

static void on_signal(uv_signal_t *handle, int signal_number)
{
    struct signal_handler *handler = (struct signal_handler *)handle;
    handler->callback(handler->data);
}

struct signal_handler *signal_handler_new(int signal_number, loop_fn *callback, void *data)
{
    struct signal_handler *handler = xmalloc(sizeof(*handler));
    *handler = (struct signal_handler){ .callback = callback, .data = data };
    must(uv_signal_init(the_loop(), &handler->handle), "handle a signal");
    must(uv_signal_start(&handler->handle, on_signal, signal_number), "handle a signal");
    return handler;
}

void signal_handler_free(struct signal_handler *handler)
{
    if (handler)
        uv_close((uv_handle_t *)handler, free_handle);
}
