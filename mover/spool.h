/* Bytes on the Job's disk, so that a transfer of any size can be tried again. Starts zeroed. */
#pragma once

#include <stdio.h>

#include "mover/transfer.h"

struct spool {
    FILE *file;
    size_t length, given;
};

bool spool_open(struct spool *spool, const char *folder, struct error *error);
void spool_close(struct spool *spool);

struct sink spool_sink(struct spool *spool);     /* empties it */
struct source spool_source(struct spool *spool); /* from its start */
