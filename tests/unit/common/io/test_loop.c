#include "tests/unit/unit.h"

#include <unistd.h>

#include "common/io/process.h"
#include "drover/loop.h"

static struct timer *timers[2];
static struct poller *poller;
static int calls;

static void free_both(void *fired_at)
{
    *(millis *)fired_at = clock_now();
    calls++;
    timer_free(TAKE(timers[0]));
    timer_free(TAKE(timers[1]));
}

static void a_timer_is_never_early_and_frees_from_its_callback(void **state)
{
    for (millis delay = 0; delay <= 30; delay += 30) {
        millis fired_at = 0;
        calls = 0;
        timers[0] = timer_new(free_both, &fired_at);
        timers[1] = timer_new(free_both, &fired_at);
        usleep(20000); /* libuv's idea of the time is now stale */
        millis deadline = clock_now() + delay;
        timer_start_at(timers[0], deadline);
        timer_start_at(timers[1], deadline);
        loop_run();
        assert_int_equal(calls, 1);
        assert_true(fired_at >= deadline);
    }
}

static void spin(void *pipe_ends)
{
    assert_true(++calls < 5);
    assert_int_equal(write(((int *)pipe_ends)[1], "x", 1), 1);
    timer_start(timers[0], 0);
}

static void on_readable(void *unused, int events)
{
    assert_int_equal(events, POLLER_READ);
    timer_free(TAKE(timers[0]));
    poller_free(TAKE(poller));
}

static void a_busy_timer_lets_io_run(void **state)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    calls = 0;
    poller = poller_new(ends[0], POLLER_READ, on_readable, NULL);
    timers[0] = timer_new(spin, ends);
    timer_start(timers[0], 0);
    loop_run();
    assert_int_equal(calls, 1);
    close(ends[0]);
    close(ends[1]);
}

static void summarise(void *summary, const struct process_result *result)
{
    buffer_printf(summary, "%s|%.9s|%s", result->error ? result->error : "ok", result->out.data,
                  result->err.data);
}

static void assert_run(const char *script, millis timeout, const char *expected)
{
    auto_buffer summary = { 0 };
    struct process_request request = { (const char *[]){ "sh", "-c", script, NULL },
                                       (const char *[]){ "HOME=there", NULL }, false, timeout };
    process_run(&request, summarise, &summary);
    loop_run();
    assert_string_equal(summary.data, expected);
}

static void processes_are_bounded(void **state)
{
    assert_run("printf $HOME; printf b >&2; exit 3", MINUTES, "exited with 3|there|b");
    assert_run("exec sleep 600", 50, "timed out||");
    assert_run("exec head -c 9000000 /dev/zero", MINUTES, "printed more than 1 MiB||");
}

static int close_loop(void **state)
{
    loop_close();
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_timer_is_never_early_and_frees_from_its_callback),
        cmocka_unit_test(a_busy_timer_lets_io_run),
        cmocka_unit_test(processes_are_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, close_loop);
}
