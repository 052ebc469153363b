/* For a command that would do harm if a frozen worker woke and sent it late. */
#include "worker/steps/steps.h"

#include "worker/steps/pod_template.h"

#define LATEST_START (1 * MINUTES)

json_t *guard_variable(void)
{
    return field_variable("POD_UID", "metadata.uid");
}

struct outcome pass_guarded_exec(struct pass *p, const struct member *member,
                                 const struct exec_call *call, const struct answer **answer)
{
    static const char script[] =
        "[ \"$POD_UID\" = \"$1\" ] || { echo 'the call was meant for another pod' >&2; exit 75; }\n"
        "[ \"$(date +%s)\" -le \"$2\" ] ||\n"
        "    { echo \"the call came too late, or the node's clock is ahead\" >&2; exit 75; }\n"
        "shift 2; exec \"$@\"";
    /* Calls are told apart by content: a deadline that moved would send this one again. */
    millis deadline = pass_round_began(p) + LATEST_START;
    const char *uid = member->pod ? member->pod->uid : "";
    struct exec_call guarded = *call;
    guarded.argv = (const char *const[]){ "/bin/sh", "-c", script,
                                          "guard",   uid,  textf("%ld", deadline / SECONDS),
                                          NULL };
    each_text(argument, call->argv)
        guarded.argv = texts_with(guarded.argv, argument);
    return pass_exec(p, member, &guarded, answer);
}
