/* Reads Drover's resources from files, as `kubectl apply -f` would. */
#pragma once

#include "drover/yaml.h"

struct manifest {
    json_t *resource; /* fits its schema; has no status */
    const char *path;
    const struct yaml_file *file;
    const json_t *written; /* the resource as it stands in the file */
};

/* clang-format off */
#define MANIFEST_FLAGS(files, manifests)                                                           \
    { "filename", 'f', "FILE", "a manifest, a directory of them, or - for standard input",         \
      .list = &(files) },                                                                          \
    { "recursive", 'R', NULL, "read the directories within a directory too",                       \
      .boolean = &(manifests).recursive }
/* clang-format on */

/* Starts zeroed. */
struct manifests {
    struct manifest *items;
    size_t count;
    const char *default_namespace; /* may be set beforehand; NULL: "default" */
    bool recursive;                /* likewise */
    size_t faults;                 /* how many were reported */
    struct manifest_source *sources;
};

/*
 * Reads files, directories (their .yaml, .yml and .json files) and "-", opens Lists, and skips the
 * kinds of other API groups. A resource without a namespace gets `namespace`, or the default if
 * that is NULL; one with another is a fault. Faults go to standard error, and the rest is still
 * read.
 */
void manifests_read(struct manifests *manifests, const char *const *paths, const char *namespace);
/* The same for objects of every kind, unchecked: an item has `written`, but no `resource`. */
void manifests_read_any(struct manifests *manifests, const char *const *paths);
void manifests_free(struct manifests *manifests);

/* Prints "file:line: field: cause" for a text of the form "field: cause", and counts it. */
void manifests_report(struct manifests *manifests, const struct manifest *about,
                      const char *pattern, ...) PRINTF(3, 4);
/* Prints "file:line: warning: field: cause", which is no fault. */
void manifest_warn(const struct manifest *about, const char *text);
