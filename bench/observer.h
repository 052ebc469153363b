/* Watches the clusters and their children: for the effects of the stream, and for other changes. */
#pragma once

#include "bench/bench.h"

struct observer *observer_new(struct bench *b); /* watches the clusters */
void observer_free(struct observer *observer);

/* Waits until the children stand still. Changes count from then on. */
bool observer_watch_children(struct bench *b);

/* Fails unless all quiet clusters have the same children. */
bool observer_check_children(struct bench *b);

/* Waits until no watch has shown a change for a moment. */
bool observer_await_calm(struct bench *b);

/* Reports the changes to quiet clusters and their children that nobody asked for, and resets. */
void observer_report(struct bench *b);
