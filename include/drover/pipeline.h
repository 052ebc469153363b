/*
 * The reconcile pipeline. It does no I/O and reads no clock: facts go into a tenant, a pass turns
 * them into requests, and each reply goes back in. The worker sends the requests, `drover render`
 * prints them, and tests assert on them.
 */
#pragma once

#include "drover/environment.h"
#include "drover/json.h"

enum request_type {
    REQUEST_API,  /* to the Kubernetes API server */
    REQUEST_HTTP, /* to a database pod */
    REQUEST_EXEC, /* pods/exec, in the tenant's namespace */
};

struct request {
    struct request *next;
    enum request_type type;
    bool blocking;  /* no pass of this tenant may run until it is answered */
    enum kind kind; /* of the child that it concerns, else KIND_COUNT */
    millis timeout; /* at most; the sender shortens it to what is left of its grant */
    size_t reply_limit;

    const char *method, *content_type;
    char *path; /* with its query */
    char *body; /* NULL: none; for exec, standard input. May hold secrets. */

    struct {
        char *address; /* the pod's IP */
        char *host;    /* the name that its certificate must have */
        int port;
        char *ca, *certificate, *key;  /* PEM; no CA means plain HTTP */
        char **headers;                /* "Name: value", NULL-terminated, or NULL */
        const struct grpc_method *rpc; /* static; translates the body and the reply from JSON */
        bool is_probe;                 /* part of a health check */
    } http;

    struct {
        char *pod, *container;
        char **argv;
    } exec;

    struct intent *intent; /* the pipeline's own note of why it asked */
};

void request_free(struct request *request); /* this one, not those after it */

struct reply {
    const char *failure; /* why no answer came; NULL if one did */
    int status;          /* the HTTP status; for exec, the exit code */
    struct span body;    /* for exec, standard output */
    struct span errors;  /* for exec, standard error */
    millis retry_after;
    /* The resourceVersion up to which the tenant has been shown every change of the request's
     * kind. An older reply must not enter the cache: its object may be gone already. */
    int64_t watched_up_to;
};

/* All that a worker knows about one cluster name: its resource, children, replies and timers. */
struct tenant;

struct tenant *tenant_new(const char *namespace, const char *name);
void tenant_free(struct tenant *tenant);
bool tenant_has_resource(const struct tenant *tenant);
bool tenant_has_unseen_spec(const struct tenant *tenant);       /* its status is of an older one */
bool tenant_is_forming(const struct tenant *tenant);            /* as its last pass found */
bool tenant_is_probed(const struct tenant *tenant);             /* its database has been asked */
bool tenant_has_orphaned_requests(const struct tenant *tenant); /* a pass must fail them */
bool tenant_is_empty(const struct tenant *tenant); /* no resource, operation or child */

/*
 * Facts, as the API server's text (managedFields included, for children), which is only borrowed.
 * Each returns whether a pass is due. One older than what the tenant holds is ignored.
 */
bool tenant_put_resource(struct tenant *tenant, struct span text);
bool tenant_remove_resource(struct tenant *tenant);
bool tenant_put_operation(struct tenant *tenant, struct span text);
bool tenant_remove_operation(struct tenant *tenant, const char *name);
bool tenant_put_child(struct tenant *tenant, enum kind kind, struct span text);
bool tenant_remove_child(struct tenant *tenant, enum kind kind, struct span text);

/* Whether a pass can be put off after a change of that kind: a new cluster's pods are starting. */
bool tenant_can_wait(const struct tenant *tenant, enum kind changed);

/*
 * A snapshot of the feed, or a fresh list of one kind, goes between a begin and an end. Within it
 * an older fact replaces a newer one, since the API server may have been restored from a backup,
 * and the end removes what was not put. No pass may run, nor a blocking request be out, in between.
 */
void tenant_begin_snapshot(struct tenant *tenant);
void tenant_end_snapshot(struct tenant *tenant);
void tenant_begin_list(struct tenant *tenant, enum kind kind);
void tenant_end_list(struct tenant *tenant, enum kind kind);

/* Secrets and ConfigMaps of the namespace that the spec refers to. A NULL name means any. */
bool tenant_has_references(const struct tenant *tenant);
bool tenant_reference_changed(struct tenant *tenant, enum kind kind, const char *name);

/* Every request is answered exactly once, unless the tenant is freed first. Returns whether a pass
 * is due, which it is unless reads or probes that were sent with this one are still out. */
bool tenant_answer(struct tenant *tenant, const struct request *request, const struct reply *reply,
                   struct instant now);

enum pass_result { PASS_SETTLED, PASS_WORKING, PASS_WAITING, PASS_STALLED };

struct effects {
    struct request *requests; /* the caller's, as is `events` */
    json_t *events;           /* NULL, or [{type, reason, action, note, regarding: {...}}] */
    millis wake_at;           /* when a pass is due even if nothing happens, or NEVER */
    enum pass_result result;
};

/* The tenant must have a resource, and its children of every kind must have been listed. */
struct effects pipeline_pass(struct tenant *tenant, const struct environment *environment,
                             struct instant now);

/*
 * The objects that a new cluster would get, in order, with placeholders for generated secrets.
 * `resource` must fit the schema and have a namespace. On a bad spec it returns NULL, and the error
 * is "path.of.field: cause".
 */
json_t *pipeline_preview(const json_t *resource, const struct environment *environment,
                         struct error *error);

/*
 * What the tenant's spec would do to its children as they are: [{action, why}], where an action is
 * scale, grow, restart, upgrade, hibernate, wake or refuse. It may first need to read what the spec
 * refers to: then it returns NULL, and the caller answers `*reads` and asks again.
 */
json_t *pipeline_forecast(struct tenant *tenant, const struct environment *environment,
                          struct instant now, struct request **reads);
