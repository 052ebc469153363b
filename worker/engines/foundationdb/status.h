/* Reads what `fdbcli --exec 'status json'` prints. Pure; the text is untrusted. */
#pragma once

#include "drover/engine.h"

/* Its texts are borrowed from `document`. */
struct fdb_status {
    const json_t *document;
    const char *error; /* why there is no document */
    bool available;
    bool unconfigured;      /* the coordinators answer, and `configure new` has never run */
    bool roles_are_known;   /* so a process that shows no role has none */
    const char *outage;     /* why it is not available */
    const char *refusal;    /* why it serves no client, though it is available */
    const char *weakness;   /* NULL: it is fully replicated, and may lose a zone */
    const char *connection; /* the cluster file; NULL unless it is well-formed */
    int seconds_since_recovery;
};

/* What the processes of one group report. */
struct fdb_group {
    int servers, excluded, roles;
    bool is_controller;
    const char *zone;
    const char *disk; /* the id that its first server keeps in its data folder */
};

json_t *fdb_parse_output(const char *output); /* skips the warnings before it; NULL if it is none */
int fdb_count(const json_t *object, const char *key); /* 0 if there is none */
struct fdb_status fdb_read_status(const json_t *document);
struct fdb_group fdb_read_group(const struct fdb_status *status, const char *id);
bool fdb_is_excluded(const struct fdb_status *status, const char *id);

/* The addresses of clients that speak no version from `version`'s minor on. The caller owns it. */
json_t *fdb_clients_behind(const struct fdb_status *status, struct version version);

extern const char *const fdb_modes[]; /* of redundancy, by their number of copies; ends in NULL */
