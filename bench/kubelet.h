/*
 * Plays StatefulSet controller and kubelet: a new StatefulSet gets its claims and pods, each pod a
 * kubelet's status, and the StatefulSet its own. Nothing runs, and nothing is made a second time.
 */
#pragma once

#include "bench/bench.h"

struct kubelet *kubelet_new(struct bench *b);
void kubelet_free(struct kubelet *kubelet); /* accepts NULL */
bool kubelet_finish(struct bench *b);       /* waits for the writes under way */
