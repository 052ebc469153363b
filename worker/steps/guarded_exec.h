/* For a command that would do harm if a frozen worker woke and sent it late. */
#pragma once

#include "worker/pass/pass.h"

/* The main container needs this in its `env`, and /bin/sh and date in its image. */
json_t *guard_variable(void);

/* Like pass_exec, but the command starts only in the pod that the pass saw, and within a minute. */
struct outcome pass_guarded_exec(struct pass *p, const struct member *member,
                                 const struct exec_call *call, const struct answer **answer);
