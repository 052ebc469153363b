/* FoundationDB has no HTTP API: every call is fdbcli, run in one of the cluster's own pods. */
#include "worker/engines/foundationdb/foundationdb.h"

#define LARGEST_STATUS (16 << 20) /* a process takes about 5 KiB */

/* Without a timeout it waits for ever. This one ends before the call's own does. */
#define FDBCLI(seconds, command)                                                                   \
    (const char *const[]){ "/usr/bin/fdbcli",    "-C",     FDB_CLUSTER_FILE, "--timeout",          \
                           textf("%d", seconds), "--exec", command,          NULL },               \
        .timeout = ((seconds) + 2) * SECONDS

struct outcome fdb_ask_status(struct pass *p, const struct member *via, int seconds,
                              struct fdb_status *status)
{
    const struct exec_call call = { FDBCLI(seconds, "status json"), .reply_limit = LARGEST_STATUS };
    const struct answer *answer;
    TRY(pass_exec(p, via, &call, &answer));
    const char *output = answer->failure ? "" : answer->body;
    *status = fdb_read_status(keep(fdb_parse_output(output)));
    if (status->error)
        status->error = textf("fdbcli in %s: %s", via->name, answer_summary(answer));
    if (status->error && !answer->failure &&
        (contains(output, "timeout reached") || contains(answer->errors, "timeout reached")))
        status->outage = "it does not answer fdbcli in time";
    return DONE;
}

struct outcome fdb_command(struct pass *p, const struct member *via, const char *command,
                           const struct answer **answer)
{
    const struct exec_call call = { FDBCLI(FDB_PATIENTLY, command) };
    return pass_guarded_exec(p, via, &call, answer);
}

struct outcome fdb_contact(struct pass *p, const struct member **via)
{
    *via = member_named(cluster_of(p), cluster_of(p)->health.findings->via);
    if (*via && (*via)->pod)
        return DONE;
    TRY(require_available(p));
    return waiting(REASON_UNHEALTHY, "no pod can be asked");
}

struct outcome fdb_require_calm(struct pass *p, millis calm)
{
    TRY(require_available(p));
    if (cluster_of(p)->health.findings->seconds_since_recovery * SECONDS < pass_settling(p, calm))
        return waiting(REASON_SETTLING, "the database has only just recovered");
    return DONE;
}
