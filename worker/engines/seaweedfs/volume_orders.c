/* Orders to volume servers: short ones over gRPC, and long ones through the admin shell. */
#include "worker/engines/seaweedfs/volumes.h"

#define LOG_LINES 180 /* of the 200 that a Job's output has */
#define SECOND_LOOK "Running in simulation mode"

static const struct {
    const char *method, *goal;
} orders[] = {
    /* Unlike the shell's, this mark is not stored: it ends with the process, as its cache does. */
    [ORDER_SEAL] = { "VolumeMarkReadonly", "stop writes to" },
    [ORDER_UNSEAL] = { "VolumeMarkWritable", "allow writes to" },
    [ORDER_DELETE] = { "VolumeDelete", "delete its copy of" },
};

/* Each request has the volume's id as field 1. */
static const char *request_for(const struct volume *volume)
{
    char bytes[8] = { 1 << 3 }, *next = bytes + 1;
    for (uint32_t rest = (uint32_t)volume->id; rest; rest >>= 7)
        *next++ = (char)((rest & 0x7f) | (rest > 0x7f ? 0x80 : 0));
    return textf("%s", bytes);
}

struct outcome seaweed_order(struct pass *p, enum seaweed_order order, const struct volume *volume,
                             const struct server *server)
{
    struct http_call call = {
        .port = SEAWEED_GRPC(SEAWEED_VOLUME_PORT),
        .path = textf("/volume_server_pb.VolumeServer/%s", orders[order].method),
        .body = request_for(volume),
        .grpc = true,
        .timeout = 8 * SECONDS,
    };
    const struct answer *answer;
    TRY(pass_http(p, server->member, &call, &answer));
    if (!answer->failure && answer->status == 200)
        return DONE;
    return waiting(REASON_UNHEALTHY, "%s does not %s volume %s: %s", server->member->name,
                   orders[order].goal, volume->name, answer_summary(answer));
}

static const char *first_error(const char *output, const char *otherwise)
{
    for (const char *line = output; !is_empty(line); line += strcspn(line, "\n")) {
        line += strspn(line, "\n> "); /* the prompt */
        if (starts_with(line, "error: ") || starts_with(line, "failed to "))
            return textf("%.*s", (int)MIN(strcspn(line, "\r\n"), 300), line);
    }
    return otherwise;
}

static struct job shell_job(struct pass *p, const char *name, const char *commands, millis deadline)
{
    return (struct job){
        .name = name,
        .like = component_of(cluster_of(p), &seaweed_master),
        .pod = keep(seaweed_shell_pod(cluster_of(p), commands)),
        .deadline = deadline,
    };
}

/* What the servers said before a Job must not be believed after it, however soon that is. */
static struct outcome run_job(struct pass *p, const struct job *job, const char **output)
{
    struct outcome outcome = pass_job(p, job, output);
    if (has_written(outcome))
        pass_forget_answers(p);
    return outcome;
}

/* The shell exits with 0 whatever happens, and goes on after an error. */
struct outcome seaweed_run_shell(struct pass *p, const char *name, const char *commands,
                                 millis deadline, const char *what_remains)
{
    struct job job = shell_job(p, name, commands, deadline);
    const char *output;
    TRY(run_job(p, &job, what_remains ? &output : NULL));
    return what_remains ? pass_job_again(p, &job, first_error(output, what_remains)) : DONE;
}

/* A run mends pair after pair, so what only the last copy has reaches the first in a later one. */
static int mending_runs(const struct volume *volume)
{
    return MIN(count_copies(volume->listed) - 1, 2);
}

static struct job comparison(struct pass *p, const struct volume *batch)
{
    /* From this version on, missing entries are copied only on request. */
    bool must_ask = version_at_least(cluster_of(p)->release.version, 4, 40, 0);
    auto_buffer commands = { 0 };
    each_link(volume, batch)
        for (int run = 0; run < mending_runs(volume); run++)
            buffer_printf(&commands,
                          "volume.check.disk -slow -volumeId %s -apply -syncDeleted"
                          " -nonRepairThreshold 1%s\n",
                          volume->name, must_ask ? " -resurrectMissingNeedles" : "");
    each_link(volume, batch)
        buffer_printf(&commands, "volume.check.disk -slow -volumeId %s\n", volume->name);
    return shell_job(p, SEAWEED_COMPARE_JOB, buffer_text(&commands), 12 * HOURS);
}

struct outcome seaweed_compare(struct pass *p, struct volume *batch, const char **log)
{
    int percent = 0; /* of the log */
    struct volume *last = batch;
    each_link(volume, batch) {
        int pairs = count_copies(volume->listed) - 1;
        percent += 1 + 100 * (mending_runs(volume) * (1 + 5 * pairs) + 2 + 2 * pairs) / LOG_LINES;
        last = percent <= 100 ? volume : last;
    }
    last->next = NULL;
    struct job job = comparison(p, batch);
    return run_job(p, &job, log);
}

struct outcome seaweed_compare_again(struct pass *p, const struct volume *batch, const char *log)
{
    struct job job = comparison(p, batch);
    return pass_job_again(
        p, &job, first_error(log, textf("the copies of volume %s still differ", batch->name)));
}

/* A pair of copies gives two lines: "volume 7 A has 9 entries, B missed 0 and partially ...". */
enum likeness seaweed_likeness(const char *log, const struct volume *volume)
{
    auto_free char *start = format("volume %s ", volume->name);
    bool is_second_look = false, has_differed = false;
    int lines_alike = 0;
    for (const char *at = log; !is_empty(at); at += strcspn(at, "\n")) {
        at += strspn(at, "\n> ");
        auto_free char *line = xstrndup(at, strcspn(at, "\n"));
        is_second_look |= starts_with(line, SECOND_LOOK);
        if (!starts_with(line, start))
            continue;
        bool is_alike = contains(line, " missed 0 and partially deleted 0 entries");
        if (is_second_look && !is_alike)
            return COPIES_DIFFER;
        lines_alike += is_second_look;
        has_differed |= !is_alike;
    }
    int writable = count_copies(volume->own) - count_read_only(volume->own, NULL);
    if (lines_alike < 2 * (writable - 1))
        return COPIES_DIFFER;
    return has_differed ? COPIES_MENDED : COPIES_SAME;
}
