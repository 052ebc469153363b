/*
 * YAML and JSON as people save them: several documents, anchors and merge keys, CRLF, UTF-8 or
 * UTF-16 with a BOM. Unquoted scalars get the types that kubectl gives them (`yes` is true, `0644`
 * is 420). Duplicate keys and NUL characters are refused.
 *
 * Errors read "name:line: cause" and quote no value, since a file may hold secrets.
 */
#pragma once

#include "drover/json.h"

/* Bytes and values are counted with aliases expanded. */
#define YAML_MAX_BYTES ((size_t)16 << 20)
#define YAML_MAX_VALUES 1000000
#define YAML_MAX_DEPTH 100

/* The only document of `text` (JSON null if there is none), or NULL. `name` is for errors. */
json_t *yaml_parse(struct span text, const char *name, struct error *error);

/* All the documents of a text, and where their values stood. */
struct yaml_file;

struct yaml_file *yaml_file_parse(struct span text, const char *name, struct error *error);
void yaml_file_free(struct yaml_file *file);

/* An array without the empty documents. Borrowed and read-only: aliases share their values. */
const json_t *yaml_documents(const struct yaml_file *file);

struct yaml_place {
    int line;           /* from 1 */
    const char *source; /* an unquoted number or boolean as written ("3.10"), else NULL; borrowed */
};

/*
 * Finds a path such as "spec.containers[0].name" below `root`, a document of the file or a map
 * within one. Keys may contain dots. The path may be followed by ": " and anything, so the text of
 * an error will do. If the path leads nowhere, the line is that of its last part that exists.
 */
struct yaml_place yaml_locate(const struct yaml_file *file, const json_t *root, const char *path);

/* One document in block style, which YAML 1.1 and 1.2 readers read alike. The caller frees it. */
char *yaml_text(const json_t *value);
