/* Each case is a process that dies in its own way. Its successor reads what it left. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/unit/unit.h"
#include "worker/daemon/pass_watchdog.h"

static void work_for(millis cpu_time)
{
    for (clock_t end = clock() + cpu_time * CLOCKS_PER_SEC / SECONDS; clock() < end;)
        continue;
}

static bool is_blamed(void (*in_pass)(void))
{
    struct death death;
    uint64_t worker;
    random_bytes(&worker, sizeof worker);
    pid_t child = fork();
    if (!child) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
        /* A worker inherits no handler, neither cmocka's nor that of an earlier start. */
        signal(SIGSEGV, SIG_DFL);
        signal(SIGABRT, SIG_DFL);
        pass_watchdog_start(worker, &death);
        pass_watchdog_begin("shop", "orders", 7);
        in_pass();
        raise(SIGKILL);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status));
    if (!pass_watchdog_start(worker, &death))
        return false;
    assert_true(equal(death.namespace, "shop") && equal(death.name, "orders"));
    assert_int_equal(death.edition, 7);
    assert_false(pass_watchdog_start(worker, &death));
    return true;
}

static void segfault(void)
{
    raise(SIGSEGV);
}

static void run_long(void)
{
    work_for(4 * SUSPECT_AFTER);
}

static void stand_still(void)
{
    usleep(2 * SUSPECT_AFTER * 1000);
}

static void run_long_and_end(void)
{
    run_long();
    pass_watchdog_end();
    pass_watchdog_begin("shop", "stock", 1);
}

static void crash_after_it(void)
{
    pass_watchdog_end();
    abort();
}

static void a_crash_or_a_kill_in_a_long_pass_is_blamed_on_its_cluster(void **state)
{
    assert_true(is_blamed(segfault));
    assert_true(is_blamed(abort));
    assert_true(is_blamed(run_long));
}

static void other_deaths_are_blamed_on_nobody(void **state)
{
    assert_false(is_blamed(stand_still));
    assert_false(is_blamed(run_long_and_end));
    assert_false(is_blamed(crash_after_it));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crash_or_a_kill_in_a_long_pass_is_blamed_on_its_cluster),
        cmocka_unit_test(other_deaths_are_blamed_on_nobody),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
