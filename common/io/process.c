#include "common/io/process.h"

#include <envz.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

#include "drover/loop.h"

#define OUTPUT_LIMIT ((size_t)1 << 20)
#define PIPE_GRACE 250 /* a background child may hold the pipes open for ever */

struct output {
    uv_pipe_t pipe;
    struct buffer bytes;
    bool open;
};

struct process {
    uv_process_t handle;
    struct output out, err;
    int open_handles;
    struct timer *timer;
    bool running, not_found;
    char *error;
    process_fn *on_exit;
    void *data;
};

static void on_closed(uv_handle_t *handle)
{
    struct process *process = handle->data;
    if (--process->open_handles)
        return;
    buffer_free(&process->out.bytes);
    buffer_free(&process->err.bytes);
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
    uv_close((uv_handle_t *)&process->handle, on_closed);
    uv_close((uv_handle_t *)&process->out.pipe, on_closed);
    uv_close((uv_handle_t *)&process->err.pipe, on_closed);
}

static void conclude(void *data)
{
    struct process *process = data;
    if (process->running && !process->error)
        process->error = xstrdup("timed out");
    struct process_result result = { process->error, process->not_found,
                                     buffer_span(&process->out.bytes),
                                     buffer_span(&process->err.bytes) };
    process_cancel(process); /* its memory lasts until the handles have closed */
    process->on_exit(process->data, &result);
}

static void conclude_if_over(struct process *process)
{
    if (!process->running)
        timer_start(process->timer, process->out.open || process->err.open ? PIPE_GRACE : 0);
}

static void on_process_exit(uv_process_t *handle, int64_t code, int signal_number)
{
    struct process *process = handle->data;
    process->running = false;
    if (!process->error && signal_number)
        process->error = format("killed by signal %d", signal_number);
    else if (!process->error && code)
        process->error = format("exited with %d", (int)code);
    conclude_if_over(process);
}

static void lend_room(uv_handle_t *handle, size_t suggested, uv_buf_t *room)
{
    static char shared[16384];
    *room = uv_buf_init(shared, sizeof(shared));
}

static void on_output(uv_stream_t *stream, ssize_t count, const uv_buf_t *room)
{
    struct process *process = stream->data;
    struct output *output = (struct output *)stream;
    if (count >= 0 && output->bytes.length + count <= OUTPUT_LIMIT) {
        buffer_add(&output->bytes, room->base, count);
        return;
    }
    uv_read_stop(stream);
    output->open = false;
    if (count > 0 && !process->error) {
        process->error = xstrdup("printed more than 1 MiB");
        timer_start(process->timer, 0);
    }
    conclude_if_over(process);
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

static uv_stdio_container_t piped(struct process *process, struct output *output)
{
    uv_pipe_init(uv_default_loop(), &output->pipe, 0);
    output->pipe.data = process;
    return (uv_stdio_container_t){ UV_CREATE_PIPE | UV_WRITABLE_PIPE,
                                   { .stream = (uv_stream_t *)&output->pipe } };
}

static void collect(struct output *output)
{
    output->open = uv_read_start((uv_stream_t *)&output->pipe, lend_room, on_output) == 0;
}

struct process *process_run(const struct process_request *request, process_fn *on_exit, void *data)
{
    struct process *process = xmalloc(sizeof(*process));
    *process = (struct process){
        .open_handles = 3, .timer = timer_new(conclude, process), .on_exit = on_exit, .data = data
    };
    uv_stdio_container_t streams[] = { { UV_IGNORE },
                                       piped(process, &process->out),
                                       piped(process, &process->err) };
    if (request->interactive) {
        streams[0] = (uv_stdio_container_t){ UV_INHERIT_FD, { .fd = STDIN_FILENO } };
        streams[2] = (uv_stdio_container_t){ UV_INHERIT_FD, { .fd = STDERR_FILENO } };
    }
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
    process->handle.data = process;
    if (failure) {
        process->error = xstrdup(uv_strerror(failure));
        process->not_found = failure == UV_ENOENT;
        timer_start(process->timer, 0);
        return process;
    }
    process->running = true;
    collect(&process->out);
    if (!request->interactive)
        collect(&process->err);
    timer_start(process->timer, request->timeout);
    return process;
}
