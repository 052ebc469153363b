/*
 * The floor: the writes that make clusters, sent with no operator. It watches nothing, reads
 * nothing, makes no keys, and waits for pods only before it says Ready.
 */
#pragma once

#include "bench/tenants.h"

/* Starts on the quiet clusters. It needs the specimen of a trial of Drover. */
struct floor *floor_new(struct bench *b);
void floor_advance(struct floor *floor);      /* call it often */
long floor_writes(const struct floor *floor); /* other than of the resources themselves */
bool floor_finish(struct floor *floor);
void floor_free(struct floor *floor);
