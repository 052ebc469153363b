/*
 * The first cluster of a trial, read back from the API server:
 *
 *   namespace, name, status
 *   children   {"<kind> <name>": object}, without pods and claims
 */
#pragma once

#include "bench/bench.h"

/* Keeps Drover's for the trials after it. Fails if that of another contender differs from it. */
bool specimen_check(struct bench *b);

/* NULL if two are alike but for ids, times, keys and their namespaces; else where they differ. */
char *specimen_difference(const json_t *ours, const json_t *theirs);
