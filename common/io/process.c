#include "common/io/process.h"

#include <envz.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

#include "drover/loop.h"

#define OUTPUT_LIMIT (1 << 20)

struct process {
    uv_process_t handle;
    int out, err;
    struct timer *timer;
    bool running, not_found;
    char *error;
    process_fn *on_exit;
    void *data;
};

/* A file in memory, of a fixed size. Unlike a pipe, it needs no reader while the program runs. */
static int open_output(void)
{
    int fd = memfd_create("output", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && (ftruncate(fd, (off_t)2 * OUTPUT_LIMIT) ||
                    fcntl(fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK)))
        abort();
    return fd;
}

/* False if there is too much of it. */
static bool read_output(int fd, struct buffer *bytes)
{
    off_t length = lseek(fd, 0, SEEK_CUR);
    if (length > 0 && length <= OUTPUT_LIMIT) {
        auto_free char *content = xmalloc(length);
        ssize_t got = pread(fd, content, length, 0);
        buffer_add(bytes, content, MAX(got, 0));
    }
    return length <= OUTPUT_LIMIT;
}

static void on_closed(uv_handle_t *handle)
{
    struct process *process = (struct process *)handle;
    free(process->error);
    free(process);
}

void process_cancel(struct process *process)
{
    if (!process)
        return;
    if (process->running && uv_process_kill(&process->handle, SIGKILL) == 0)
        waitpid(process->handle.pid, NULL, 0); /* libuv does not reap what it has closed */
    timer_free(process->timer);
    close(process->out);
    close(process->err);
    uv_close((uv_handle_t *)process, on_closed);
}

static void conclude(void *data)
{
    struct process *process = data;
    if (process->running)
        process->error = xstrdup("timed out");
    auto_buffer out = { 0 };
    auto_buffer err = { 0 };
    /* After a flood, `err` would only have the program's complaint that its file is full. */
    bool fits = read_output(process->out, &out) && read_output(process->err, &err);
    const char *error = fits ? process->error : "printed more than 1 MiB";
    struct process_result result = { error, process->not_found, buffer_span(&out),
                                     buffer_span(&err) };
    process_cancel(process); /* its memory lasts until the handle has closed */
    process->on_exit(process->data, &result);
}

static void on_process_exit(uv_process_t *handle, int64_t code, int signal_number)
{
    struct process *process = (struct process *)handle;
    process->running = false;
    if (signal_number)
        process->error = format("killed by signal %d", signal_number);
    else if (code)
        process->error = format("exited with %d", (int)code);
    conclude(process);
}

/* The result points into `*block`. The caller frees both. */
static char **merge_environment(const char *const *overrides, char **block)
{
    size_t size;
    argz_create(environ, block, &size);
    for (; overrides && *overrides; overrides++)
        envz_merge(block, &size, *overrides, strlen(*overrides) + 1, true);
    char **merged = xcalloc(argz_count(*block, size) + 1, sizeof(*merged));
    argz_extract(*block, size, merged);
    return merged;
}

struct process *process_run(const struct process_request *request, process_fn *on_exit, void *data)
{
    struct process *process = xmalloc(sizeof(*process));
    *process = (struct process){ .out = open_output(),
                                 .err = open_output(),
                                 .timer = timer_new(conclude, process),
                                 .on_exit = on_exit,
                                 .data = data };
    uv_stdio_container_t streams[] = {
        { request->interactive ? UV_INHERIT_FD : UV_IGNORE, { .fd = STDIN_FILENO } },
        { UV_INHERIT_FD, { .fd = process->out } },
        { UV_INHERIT_FD, { .fd = request->interactive ? STDERR_FILENO : process->err } },
    };
    auto_free char *block = NULL, **environment = merge_environment(request->environment, &block);
    uv_process_options_t options = {
        .exit_cb = on_process_exit,
        .file = request->argv[0],
        .args = (char **)request->argv,
        .env = environment,
        .stdio = streams,
        .stdio_count = ARRAY_LEN(streams),
    };
    int failure = uv_spawn(uv_default_loop(), &process->handle, &options);
    process->running = !failure;
    process->not_found = failure == UV_ENOENT;
    process->error = failure ? xstrdup(uv_strerror(failure)) : NULL;
    timer_start(process->timer, failure ? 0 : request->timeout);
    return process;
}
