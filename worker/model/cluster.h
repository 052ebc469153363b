/* A cluster as one pass sees it: the checked spec, joined with the record of what exists. */
#pragma once

#include "drover/engine.h"
#include "worker/cache/child.h"

#define MOST_REPLICAS 1000
#define MAX_COMPONENTS 48 /* default roles, pools, and pools that are being removed */

/*
 *   grow:     ADMITTING → JOINING → ACTIVE
 *   shrink:   ACTIVE ⇄ DRAINING → DRAINED → (forgotten)
 *   replace:  ACTIVE → EVICTING → WIPING → READMITTING → JOINING → ACTIVE
 *
 * A member has a pod in every state but ADMITTING and DRAINED.
 */
enum member_state {
    MEMBER_ACTIVE,
    MEMBER_ADMITTING,
    MEMBER_JOINING,
    MEMBER_DRAINING,
    MEMBER_DRAINED,
    MEMBER_EVICTING,
    MEMBER_WIPING,
    MEMBER_READMITTING,
};

struct member {
    const struct component *component;
    int ordinal;
    const char *name; /* of its pod */
    enum member_state state;
    const char *id;          /* the database's name for it; NULL until it has been seen healthy */
    const char *previous_id; /* while it is being replaced in place */
    json_t *record;          /* its entry in the record */
    const struct child *pod, *claim; /* NULL unless they exist and are the cluster's own */
};

struct component {
    const struct cluster *cluster;
    const struct role *role;
    const char *name, *full_name; /* C, and N-C */
    const json_t *spec;           /* spec.components.C; may be NULL */
    int replicas, min_ready;      /* as the spec wants them */
    bool removed;                 /* only the record still has it */

    json_t *record;
    bool stopped; /* it has members but no pods */
    struct member *members;
    int member_count;
};

enum tls_mode { TLS_GENERATED, TLS_PROVIDED, TLS_DISABLED };

struct cluster {
    const struct engine *engine;
    const char *namespace, *name, *uid, *domain;
    int64_t generation;
    const json_t *spec, *settings; /* the latter is spec.<engine>, and may be NULL */
    enum tls_mode tls;
    millis certificate_lifetime;
    millis replace_after; /* NEVER: only on request */

    /* Builders use the recorded release; only an upgrade moves it to the wanted one. */
    struct release {
        const char *text, *image;
        struct version version;
    } wanted, release;

    struct component components[MAX_COMPONENTS]; /* in the order of the engine's roles */
    int component_count;

    json_t *record; /* see record.h */
    bool initialised;
    int revision; /* of the builders; see record.h */
    struct pool *pool;
};

/* Checks the spec. `cluster` comes with its names, spec and pool set. */
bool cluster_parse(struct cluster *cluster, struct error *error);
bool component_check(const struct component *c, struct error *error); /* "field.of.it: cause" */
struct component *cluster_add_component(struct cluster *cluster, const char *name,
                                        const struct role *role, const json_t *spec);

/* NULL if spec.image has a tag or digest of its own. */
const char *image_for_version(const struct cluster *cluster, const char *version);

/* Memory that lives until the pass ends. `keep` and `keep_text` take what they are given. */
struct pool *pool_new(void);
void pool_free(struct pool *pool);
json_t *keep(const struct cluster *cluster, json_t *value);
const char *keep_text(const struct cluster *cluster, char *text);
void *keep_zeroed(const struct cluster *cluster, size_t count, size_t size);
const char *textf(const struct cluster *cluster, const char *pattern, ...) PRINTF(2, 3);

const struct role *role_named(const struct engine *engine, const char *name);
const struct component *component_named(const struct cluster *cluster, const char *name);
const struct component *component_of(const struct cluster *cluster, const struct role *role);
const struct member *member_named(const struct cluster *cluster, const char *pod_name);
int replicas_of(const struct cluster *cluster, const struct role *role); /* wanted, in all pools */

bool member_wants_pod(const struct member *member);
bool member_is_ready(const struct member *member);
bool member_is_reachable(const struct member *member);      /* its pod runs and has an address */
int component_pod_count(const struct component *component); /* how many it should have now */

/* Names. A host is fully qualified. */
const char *peer_service_name(const struct component *component);
const char *client_service_name(const struct component *component);
const char *client_service_host(const struct component *component); /* NAME.NS.svc */
const char *peer_domain(const struct component *component);         /* a pod is <pod>.<this> */
const char *member_host(const struct member *member);
const char *claim_name(const struct member *member);
const char *url_scheme(const struct cluster *cluster);

/* "<before><host><after>" for each member of the role that has or will have a pod, with commas. */
const char *join_hosts(const struct cluster *cluster, const struct role *role, const char *before,
                       const char *after);

#define each_component(c, cluster)                                                                 \
    for (const struct component *(c) = (cluster)->components;                                      \
         (c) < (cluster)->components + (cluster)->component_count; (c)++)
#define each_member(m, c)                                                                          \
    for (const struct member *(m) = (c)->members; (m) && (m) < (c)->members + (c)->member_count;   \
         (m)++)
