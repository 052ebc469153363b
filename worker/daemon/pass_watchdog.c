#include "worker/daemon/pass_watchdog.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static char path[64];
static timer_t timer;
static struct death suspect;
static struct sigaction former[NSIG];
static __thread volatile sig_atomic_t in_pass, ticks; /* another thread's crash is not the pass's */

static void leave_note(void)
{
    int errno_of_pass = errno;
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file >= 0 && write(file, &suspect, sizeof suspect) < 0)
        unlink(path);
    close(file);
    errno = errno_of_pass;
}

static void on_tick(int signal, siginfo_t *info, void *context)
{
    static const char last_words[] = "a pass does not end; exiting\n";
    if (!in_pass)
        return;
    if (!ticks)
        leave_note();
    ticks += 1 + info->si_overrun;
    if (ticks >= LONGEST_PASS / SUSPECT_AFTER)
        _exit(write(STDERR_FILENO, last_words, sizeof last_words - 1) < 0 ? 2 : 1);
}

static void on_crash(int signal, siginfo_t *info, void *context)
{
    if (in_pass)
        leave_note();
    sigaction(signal, &former[signal], NULL);
    if (info->si_code <= 0) /* a fault comes again by itself */
        raise(signal);
}

static void handle(int signal, void (*handler)(int, siginfo_t *, void *))
{
    struct sigaction action = { .sa_sigaction = handler,
                                .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART };
    sigaction(signal, &action, &former[signal]);
}

static bool take_note(struct death *death)
{
    struct stat about;
    int file = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return false;
    bool is_whole = !fstat(file, &about) && about.st_uid == geteuid() &&
                    read(file, death, sizeof *death) == sizeof *death;
    close(file);
    unlink(path);
    death->namespace[RESOURCE_NAME_MAX] = death->name[RESOURCE_NAME_MAX] = '\0';
    return is_whole;
}

bool pass_watchdog_start(uint64_t worker, struct death *death)
{
    static char spare_stack[64 << 10]; /* for when the stack itself is full */
    static const int crashes[] = { SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGTRAP };
    snprintf(path, sizeof path, "/dev/shm/drover-death-1-%016" PRIx64, worker);
    stack_t present;
    if (!sigaltstack(NULL, &present) && present.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){ .ss_sp = spare_stack, .ss_size = sizeof spare_stack }, NULL);
    for (size_t i = 0; i < ARRAY_LEN(crashes); i++)
        handle(crashes[i], on_crash);
    handle(SIGVTALRM, on_tick);
    struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGVTALRM };
    event._sigev_un._tid = gettid();
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer))
        log_warn("cannot time passes, so only those that crash lead to a quarantine");
    return take_note(death);
}

static void set_timer(millis interval)
{
    struct timespec time = { .tv_nsec = interval * 1000000 };
    timer_settime(timer, 0, &(struct itimerspec){ time, time }, NULL);
}

void pass_watchdog_begin(const char *namespace, const char *name, uint64_t edition)
{
    snprintf(suspect.namespace, sizeof suspect.namespace, "%s", namespace);
    snprintf(suspect.name, sizeof suspect.name, "%s", name);
    suspect.edition = edition;
    ticks = 0;
    in_pass = true;
    set_timer(SUSPECT_AFTER);
}

void pass_watchdog_end(void)
{
    in_pass = false;
    set_timer(0);
    if (ticks)
        unlink(path);
}
