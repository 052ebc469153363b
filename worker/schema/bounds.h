/* What an engine's settings must fit into. The C checks and the CEL rules both follow these tables.
 */
#pragma once

#include <stdbool.h>

/* A size that must stay below the disk or the memory limit of each pod of a role. */
struct bound {
    const char *engine, *role;  /* no role: all of them */
    const char *setting, *flag; /* one of them: spec.<engine>.<setting>, or a component's flag */
    enum { OF_DISK, OF_MEMORY } room;
    int copies;        /* how many must fit */
    const char *usual; /* the default, which draws a warning at most; may be NULL */
    int usual_share;   /* if not 0, the default is at most the memory limit divided by this */
    const char *harm;
};

/* A role whose members vote. */
struct quorum {
    const char *engine, *role;
    bool must_be_odd; /* the engine's `validate` sees to that; otherwise it draws a warning */
};

/* Both end in { 0 }. */
extern const struct bound bounds[];
extern const struct quorum quorums[];
