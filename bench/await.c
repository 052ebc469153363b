#include <stdio.h>
#include <unistd.h>

#include "bench/fleet.h"

#define CHECK_INTERVAL ((millis)20)
#define DRAW_INTERVAL ((millis)200)
#define BAR_WIDTH 20
#define CLEAR_LINE "\r\033[K"

const char *const contender_names[CONTENDERS] = { "drover", "baseline", "floor" };

bool bench_fail(struct bench *b, const char *pattern, ...)
{
    if (b->failed)
        return false;
    va_list args;
    va_start(args, pattern);
    auto_free char *cause = vformat(pattern, args);
    va_end(args);
    b->failed = true;
    return error_set(&b->error, "%s: %s", b->scenario, cause);
}

static void draw(const struct bench *b, const char *what, struct progress progress)
{
    char bar[BAR_WIDTH + 1] = { 0 };
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < progress.done * BAR_WIDTH / progress.total ? '#' : '-';
    fprintf(stderr, CLEAR_LINE "%-8s %-14s [%s] %3ld%%  %.26s", contender_names[b->contender],
            b->scenario, bar, progress.done * 100 / progress.total, what);
}

static void wake(void *data)
{
    loop_stop();
}

bool bench_await(struct bench *b, const char *what, progress_fn *check, void *data)
{
    struct timer *timer = timer_new(wake, NULL);
    bool on_terminal = isatty(STDERR_FILENO);
    millis advanced_at = clock_now(), drawn_at = 0;
    long best = 0;
    while (!b->failed && fleet_check(b)) {
        struct progress progress = check(b, data);
        millis now = clock_now();
        if (progress.done >= progress.total)
            break;
        if (progress.done + progress.activity > best) {
            best = progress.done + progress.activity;
            advanced_at = now;
        }
        if (now - advanced_at > b->options.timeout)
            bench_fail(b, "gave up waiting for %s, at %ld of %ld", what, progress.done,
                       progress.total);
        if (on_terminal && now - drawn_at >= DRAW_INTERVAL) {
            draw(b, what, progress);
            drawn_at = now;
        }
        timer_start(timer, CHECK_INTERVAL);
        loop_run();
    }
    timer_free(timer);
    if (on_terminal)
        fputs(CLEAR_LINE, stderr);
    return !b->failed;
}

struct pause {
    millis since, duration;
};

static struct progress elapsed(struct bench *b, void *data)
{
    const struct pause *pause = data;
    return (struct progress){ clock_now() - pause->since, pause->duration };
}

bool bench_pause(struct bench *b, const char *what, millis duration)
{
    return bench_await(b, what, elapsed, &(struct pause){ clock_now(), duration });
}

json_t *bench_get(struct bench *b, const char *path)
{
    auto_buffer body = { 0 };
    struct error error;
    int status =
        kube_request_wait(b->client, &(struct kube_request){ .path = path }, &body, &error);
    json_t *list = status == 200 ? json_parse(buffer_span(&body), &error) : NULL;
    if (status == 404)
        bench_fail(b, "the CRDs are missing: run `drover crds | kubectl apply --server-side -f -`");
    else if (!list)
        bench_fail(b, "GET %s: %s", path, error.text);
    return list;
}
