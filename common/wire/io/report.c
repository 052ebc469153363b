#include "drover/kube.h"
#include "drover/metrics.h"
#include "drover/transport.h"

void trouble_log(struct trouble *trouble, const char *what, const char *resource,
                 const struct http_reply *reply)
{
    struct trouble now = { !kube_succeeded(reply), reply->status };
    bool known = now.present == trouble->present && (!now.present || now.code == trouble->code);
    *trouble = now;
    if (known)
        return;
    auto_free char *message = format(now.present ? "cannot %s; retrying" : "can %s now", what);
    if (!now.present) {
        log_info(message);
        return;
    }
    auto_free char *cure =
        now.code == 403
            ? format("grant this account access to %s in the fleet's namespace (RBAC)", resource)
            : NULL;
    struct kube_status status = kube_status_of(reply);
    log_warn(message, "cause", status.message, "cure", cure);
}

void export_frame_counts(const uint64_t dropped[FRAME_FAULTS], uint64_t resyncs)
{
    static struct metric dropped_total = { "drover_dropped_frames_total",
                                           "Frames from the fleet that were refused.",
                                           METRIC_COUNTER, .labels = { "reason" } };
    static struct metric resyncs_total = { "drover_feed_resyncs_total",
                                           "Times that a feed went back to snapshots.",
                                           METRIC_COUNTER };
    for (int fault = FRAME_SOUND + 1; fault < FRAME_FAULTS; fault++)
        metric_set(&dropped_total, dropped[fault], frame_fault_names[fault]);
    metric_set(&resyncs_total, resyncs);
}

void log_note(void *user, enum log_level level, const char *const *message_and_pairs)
{
    if (log_enabled(level))
        log_write(level, message_and_pairs);
}
