/*
 * One pass over one cluster, and all that a step or an engine's hook may ask of it.
 *
 * Nothing here blocks. A function that needs the outside world queues a request and returns
 * STEP_WAIT; the reply wakes another pass, which runs the same code from the top and gets further.
 * So a hook is written as a straight line of TRY(...). Borrowed results live until the pass ends.
 */
#pragma once

#include "worker/pipeline/cluster.h"
#include "worker/pipeline/tenant.h"

#define IDENTITY_SUFFIX "-identity"
#define REASON_INVALID "InvalidSpec"
#define REASON_QUOTA "QuotaExceeded"
#define REASON_PAUSED "Paused"
#define REASON_PERMIT "AwaitingPermit"
#define ROUND_PAUSE (1 * SECONDS) /* between two runs of a hook that waits for the database */

#define TRY(expression)                                                                            \
    do {                                                                                           \
        enum verdict verdict_ = (expression);                                                      \
        if (verdict_ != STEP_DONE)                                                                 \
            return verdict_;                                                                       \
    } while (0)

enum availability { AVAILABILITY_UNKNOWN, UNAVAILABLE, AVAILABLE };

/* What the database says of itself. An engine's `observe` fills it in. */
struct health {
    enum availability availability; /* unknown: it could not be asked */
    const char *problem;            /* NULL, with AVAILABLE: fit to lose a member */
    const char *warning;            /* worth saying, but no reason to hold back a restart */
    /* With AVAILABLE: it takes admin calls, and yet a client cannot both read and write. Status
     * then says that it is unavailable, but what may be the cure is not held back. */
    const char *outage;
    const char *database_id;
    /*
     * By pod name: {id, healthy, leader, lost, reborn}. Lost: its disk is useless. Reborn: it has
     * joined again by itself, on an empty disk and under a new id.
     */
    json_t *members;
    json_t *facts;  /* the engine's own, for its hooks; keep it small */
    bool current;   /* false while there is no answer about the pods as they are now */
    bool was_asked; /* false: no pod could be asked */
};

struct blocker {
    const char *step, *reason, *message;
    bool stalls;     /* only a person can cure it */
    bool is_usual;   /* a pod is starting, and nothing is known to be wrong with it */
    bool is_passing; /* a request is out, and its reply will say more */
};

struct pass {
    struct tenant *tenant;
    const struct environment *environment;
    struct instant now;
    struct cluster *cluster;
    const json_t *status; /* as stored */
    json_t *journal;      /* status.operation as it should be; NULL: none */
    json_t *disruption; /* status.disruption, likewise; replace it, for it may be the stored one */
    json_t *backup;     /* status.backup, likewise */
    json_t *long_calls; /* those that this pass has asked for; may be NULL */
    bool wants_permit;
    struct health health;
    const struct child *identity;
    uint64_t stamp; /* changes whenever a builder's result may */

    bool paused, formed;
    bool is_attached;       /* the spec is sound and the cluster has its record */
    bool spec_is_refused;   /* and the pass runs on the last one that was not */
    bool record_is_checked; /* against the cluster as it is, so that it may be acted on */
    bool converged;         /* the whole table has run, and nothing in it waits */
    json_t *preview;        /* not NULL: objects go here, and nothing is asked or waited for */

    const char *step;
    struct round *round;
    uint64_t scope;
    millis pause; /* before the current scope's calls are made again; a step may lengthen it */
    bool observing;
    bool asking;  /* the current scope awaits an answer */
    bool writing; /* a write is out: nothing more may be decided in this pass */
    bool writing_resource;
    int checks;

    enum verdict verdict;   /* the last that was not STEP_DONE */
    struct blocker blocker; /* the first, or the first that stalls */
    struct blocker latest;
    json_t *conditions; /* beyond the standard ones */
    struct effects effects;
};

/* ---- Saying why. A reason is a stable CamelCase word; a message never holds a secret. ---- */

enum verdict pass_wait(struct pass *p, const char *reason, const char *pattern, ...) PRINTF(3, 4);
enum verdict pass_fail(struct pass *p, const char *reason, const char *pattern, ...) PRINTF(3, 4);
enum verdict pass_await_reply(struct pass *p, const char *pattern, ...) PRINTF(2, 3);
void pass_event(struct pass *p, const char *type, const char *reason, const char *pattern, ...)
    PRINTF(4, 5);
void pass_condition(struct pass *p, const char *type, bool status, const char *reason,
                    const char *message);
void pass_drop_condition(struct pass *p, const char *type);
void pass_wake_at(struct pass *p, millis boot_time);
bool pass_has_come(struct pass *p, millis unix_time);    /* if not, a pass is due then */
millis pass_settling(const struct pass *p, millis wait); /* as --settle-percent scales it */

/* ---- Children (ensure.c, writes.c) ---- */

struct wanted {
    enum kind kind;
    const char *name;
    const struct component *component; /* gives its labels; may be NULL */
    const struct member *member;       /* these two are for `build` alone */
    const void *context;
    /*
     * The object without apiVersion, kind, name, standard labels and owner; or NULL after a
     * pass_wait or pass_fail. It runs only when something has changed, so it may read only the
     * spec, the record, references, and the cluster's Secrets and Service addresses.
     */
    json_t *(*build)(struct pass *, const struct wanted *);
};

/*
 * Creates, updates or repairs a child; pods, claims and Jobs are only ever created. An object that
 * a quota refuses is reported, and counts as done so that the rest of the pass goes on.
 */
enum verdict pass_ensure(struct pass *p, const struct wanted *wanted);
bool pass_is_creating(const struct pass *p); /* a new cluster waits, but only for its creations */
const struct child *pass_child(const struct pass *p, enum kind kind, const char *name); /* ours */
bool pass_is_current(const struct pass *p, const struct child *child); /* ensured, as things are */
uint64_t annotated_hash(const json_t *object, const char *key);        /* 0 if it has none */
json_t *standard_labels(const struct cluster *cluster, const char *component);

/* Each carries the uid and resourceVersion that the pass saw. Not for engines. */
enum verdict pass_delete(struct pass *p, const struct child *child, json_t *options);
enum verdict pass_patch(struct pass *p, const struct child *child, json_t *merge_patch);

/* ---- Asking (calls.c). Answers are untrusted, and bounded in size and time. ---- */

/*
 * A call with a longer timeout than this is a long one. It goes on from pass to pass for as long as
 * the grant is renewed and its pod runs, and is journalled unless it is part of a health check. It
 * may be cut off, and made again by another worker while the database is still at it: so it must be
 * safe to repeat, and its result must be read from the database.
 */
#define LONGEST_SHORT_CALL (8 * SECONDS)

struct http_call {
    const char *method; /* default: POST with a body, else GET */
    int port;
    const char *path;
    const char *body;           /* sent as JSON */
    const char *const *headers; /* "Name: value", NULL-terminated */
    bool plain;                 /* no TLS, even if the cluster has it */
    /* The body is protobuf without a zero byte, and the answer tells only whether it failed. */
    bool grpc;
    const struct grpc_method *rpc; /* with `grpc`: both are JSON instead, and this translates */
    const char *certificate, *key; /* shown instead of the engine's probe certificate */
    const char *ca;                /* with them: trusted instead of its CA */
    size_t reply_limit;            /* default 256 KiB */
    millis timeout;                /* default 3 s */
};

struct exec_call {
    const char *const *argv; /* NULL-terminated; run in the main container, without a shell */
    const char *input;
    size_t reply_limit; /* default 256 KiB */
    millis timeout;     /* default LONGEST_SHORT_CALL */
};

/*
 * Each waits until there is an answer, which may be a failure to get one. Calls are told apart by
 * their content; make several before the first TRY and they run at once. A member that is not
 * reachable gives a failure without being called.
 */
enum verdict pass_http(struct pass *p, const struct member *member, const struct http_call *call,
                       const struct answer **answer);
enum verdict pass_exec(struct pass *p, const struct member *member, const struct exec_call *call,
                       const struct answer **answer);
enum verdict pass_get(struct pass *p, const char *api_path, const struct answer **answer);
enum verdict pass_try_create(struct pass *p, enum kind kind, const json_t *object,
                             const struct answer **answer); /* a dry run */
millis pass_round_began(struct pass *p); /* Unix time; the same in each replay of these calls */
const json_t *answer_json(struct pass *p, const struct answer *answer);  /* NULL if it is none */
const char *answer_summary(struct pass *p, const struct answer *answer); /* for messages */

/* Waits unless the API server confirms that the pass has the newest spec. */
enum verdict require_latest_spec(struct pass *p);

/* The `data` of a user's Secret (base64) or ConfigMap; NULL if it does not exist. */
enum verdict pass_reference(struct pass *p, enum kind kind, const char *name, const json_t **data);
/* One decoded key of a user's Secret. Waits while either is missing. */
enum verdict pass_secret_key(struct pass *p, const char *name, const char *key, const char **value);

/* ---- Health (observe.c) ---- */

void health_note_member(struct health *health, const struct member *member, json_t *facts);
void health_complain(struct pass *p, struct health *health, const char *pattern, ...)
    PRINTF(3, 4);                          /* the first complaint stands */
struct health last_health(struct pass *p); /* for `observe`: the answer before, however old */
bool is_healthy(const struct health *health);
bool health_says(const struct health *health, const struct member *member, const char *fact);

/* Each waits until p->health is only moments old, and then until it says so. */
enum verdict require_fresh_health(struct pass *p);
enum verdict require_available(struct pass *p);
enum verdict require_healthy(struct pass *p);
enum verdict require_healthy_for(struct pass *p, millis settling_wait);

/* ---- Inside the pipeline ---- */

void pass_enter(struct pass *p, const char *step, uint64_t scope);
enum verdict pass_leave(struct pass *p, enum verdict verdict);
enum verdict pass_await_calls(struct pass *p); /* of this scope, whoever made them */
void pass_expire_rounds(struct pass *p);
void pass_drop_unused_rounds(
    struct pass *p); /* a settled cluster may have no pass to expire them */
uint64_t reference_scope(enum kind kind, const char *name);

struct request *pass_request(struct pass *p, enum purpose purpose, enum kind kind,
                             const char *name);
const char *document_path(const struct pass *p, const struct document *document);
const char *child_path(const struct pass *p, enum kind kind, const char *name);
enum verdict pass_may_write(struct pass *p, enum kind kind, const char *name);
enum verdict pass_create(struct pass *p, enum kind kind, const json_t *object);
enum verdict pass_apply(struct pass *p, const struct child *child, json_t *object, bool dry_run);
enum verdict pass_json_patch(struct pass *p, const struct child *child, json_t *operations);
enum verdict pass_write_status(struct pass *p, const struct document *document, json_t *status);
enum verdict pass_write_finalizers(struct pass *p, json_t *finalizers);
bool pass_reread(struct pass *p); /* whether anything in the cache had to be read again */
void finish_object(struct pass *p, const struct wanted *wanted, json_t *object);
enum verdict check_ownership(struct pass *p, const struct child *child);

void observe(struct pass *p);
void converge(struct pass *p);
void prune(struct pass *p);
void report(struct pass *p);
enum verdict manage_finalizer(struct pass *p, bool *deleting);
