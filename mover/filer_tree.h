/* The entries of a filer, as filer_pb has them, and the walk through its folders. */
#pragma once

#include "mover/filer.h"

#define MARKS "/etc/drover" /* of a restore, and of the cluster that the store belongs to */

char *entry_name(struct span entry);
char *entry_path(const char *folder, struct span entry);
bool entry_is_folder(struct span entry);

/* Appends those fields of a message for which `is_meant` gives `wanted`. */
void copy_fields(struct buffer *to, struct span from, bool (*is_meant)(uint64_t), bool wanted);

enum found find_mark(struct filer *filer, const char *name, struct error *error);

/* A visitor descends by calling each_entry, with `depth` one greater. */
typedef bool visit_fn(void *data, const char *folder, struct span entry, int depth, struct error *);

/* Leaves out the marks and the filer's log of changes. */
bool each_entry(struct filer *filer, const char *folder, visit_fn *visit, void *data, int depth,
                struct error *error);
