/* One trial, from an API server without Drover to one without Drover again. */
#pragma once

#include "bench/bench.h"
#include "drover/flags.h"

/* Whether the names of studies and scenarios ask for this one. None asks for all. */
bool is_chosen(const struct study *study, const struct scenario *scenario,
               const struct flag_list *names);

/* `b` comes with its options, study, contender, run and findings, and gets the error. */
bool trial_run(struct bench *b, const struct flag_list *names);
