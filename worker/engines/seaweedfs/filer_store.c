/* Which store has the names, whether it is there, and whether it still has them. */
#include "worker/engines/seaweedfs/filer.h"

#define ETCD_VERSION                                                                               \
    "3.6.18" /* of a new store; the record keeps it, so a newer one restarts none */
#define GUARDED_FROM_REVISION 2
#define REPLICATED "NamesReplicated"

const json_t *seaweed_store_fact(const struct cluster *cluster)
{
    return record_fact(cluster, STORE_FACT);
}

static void put_fact(struct cluster *cluster, const char *key, json_t *value)
{
    json_put(cluster->record, value, "facts", STORE_FACT, key);
}

enum store_kind seaweed_store_kind(const struct cluster *cluster)
{
    if (true_at(seaweed_store_fact(cluster), "etcd", "inUse"))
        return STORE_ETCD;
    /* A spec that adds or drops filerStore later is refused, and moves no name. */
    bool is_shared = cluster->initialised ? record_fact(cluster, "sharedStore") != NULL
                                          : seaweed_shared_store(cluster) != NULL;
    return is_shared ? STORE_SHARED : STORE_EMBEDDED;
}

bool seaweed_store_is_guarded(const struct cluster *cluster)
{
    const json_t *store = seaweed_store_fact(cluster);
    return cluster->revision >= GUARDED_FROM_REVISION || true_at(store, "marked") ||
           true_at(store, "lost") || integer_at(store, "resets");
}

static uint64_t token_of(const struct cluster *cluster)
{
    return hash_text(HASH_START, string_at(cluster->record, "token"));
}

const char *seaweed_store_mark(const struct cluster *cluster)
{
    return textf("store-%016lx", token_of(cluster));
}

static const struct component *filers_of(const struct cluster *cluster)
{
    return component_of(cluster, &seaweed_filer);
}

const char *seaweed_store_disk(const struct cluster *cluster)
{
    const char *pinned = string_at(seaweed_store_fact(cluster), "disk");
    const struct component *filers = filers_of(cluster);
    if (pinned || seaweed_store_kind(cluster) != STORE_EMBEDDED || !filers->member_count)
        return pinned;
    const char *known = string_at(filers->members->record, "claim");
    return known || !filers->members->claim ? known : filers->members->claim->uid;
}

void seaweed_pin_store_disk(struct cluster *cluster)
{
    const char *disk = seaweed_store_disk(cluster);
    if (disk && !json_at(seaweed_store_fact(cluster), "disk"))
        put_fact(cluster, "disk", json_string(disk));
}

/* Providing it --------------------------------------------------------------------------------- */

void seaweed_want_etcd(struct cluster *cluster)
{
    json_put(cluster->record, json_true(), "facts", DEPENDENT_FACT);
    if (!string_at(seaweed_store_fact(cluster), "etcd", "version"))
        json_put(cluster->record, json_string(ETCD_VERSION), "facts", STORE_FACT, "etcd",
                 "version");
}

/* A record restored from before a move would send the filer back to its disk. The etcd's note,
 * "MARK COPIES VERSION", says where the names are. */
static void recall_move(struct pass *p)
{
    struct cluster *cluster = cluster_of(p);
    const struct child *etcd = pass_child(p, KIND_DEPENDENT, dependent_name(cluster));
    const char *mark = seaweed_store_mark(cluster);
    if (!etcd || !starts_with(etcd->dependent.note, mark) ||
        seaweed_store_kind(cluster) != STORE_EMBEDDED)
        return;
    char *rest;
    long copies = strtol(etcd->dependent.note + strlen(mark), &rest, 10);
    struct version version;
    if (*rest != ' ' || !parse_version(rest + 1, &version))
        return;
    seaweed_pin_store_disk(cluster);
    seaweed_want_etcd(cluster);
    put_fact(cluster, "etcd",
             json_make("{version: %s, inUse: true, copies: %ld}", rest + 1, copies));
    put_fact(cluster, "marked", json_true());
}

/* Until a filer has served there is nothing to leave behind, so the store follows the spec. */
static struct outcome choose_store(struct pass *p)
{
    struct cluster *cluster = cluster_of(p);
    uint64_t before = json_digest(json_at(cluster->record, "facts"));
    recall_move(p);
    bool is_open = !cluster->initialised && cluster->revision >= GUARDED_FROM_REVISION &&
                   !true_at(seaweed_store_fact(cluster), "marked");
    bool declines = true_at(cluster->settings, "embeddedStore") || seaweed_shared_store(cluster);
    if (is_open && !declines) {
        seaweed_want_etcd(cluster);
        json_put(cluster->record, json_true(), "facts", STORE_FACT, "etcd", "inUse");
    }
    json_t *etcd = json_at(seaweed_store_fact(cluster), "etcd");
    const char *version = string_at(cluster->settings, "etcdStore", "version");
    if (etcd && declines && (is_open || !true_at(etcd, "inUse"))) {
        json_put(etcd, NULL, "inUse");
        json_put(etcd, NULL, "version"); /* `copies` stays: their keys may */
    } else if (version && json_at(etcd, "version")) {
        json_put(etcd, json_string(version), "version");
    }
    return json_digest(json_at(cluster->record, "facts")) == before ? DONE : record_save(p);
}

static struct outcome ensure_etcd(struct pass *p)
{
    const json_t *store = seaweed_store_fact(cluster_of(p));
    const char *version = string_at(store, "etcd", "version");
    bool is_in_use = true_at(store, "etcd", "inUse") && true_at(store, "marked");
    const json_t *given = json_at(cluster_of(p)->settings, "etcdStore");
    if (!version)
        return DONE;
    const json_t *quota = json_at(given, "quota");
    return ensure_dependent(
        p,
        json_make("{engine: etcd, version: %s, image: %s, etcd: %p, components: {member: %p}}",
                  version, string_at(given, "image"),
                  quota ? json_make("{quota: %p}", json_share(quota)) : NULL,
                  json_deep_copy(json_at(given, "member"))),
        "member", filers_of(cluster_of(p)),
        is_in_use ? textf("%s %ld %s", seaweed_store_mark(cluster_of(p)),
                          (long)integer_at(store, "etcd", "copies"), version)
                  : NULL);
}

static void judge_replication(struct pass *p, enum store_kind kind)
{
    if (kind == STORE_ETCD)
        pass_condition(
            p, REPLICATED, true, "EtcdStore",
            textf("the names of files are in DroverCluster %s", dependent_name(cluster_of(p))));
    else if (kind == STORE_EMBEDDED && !true_at(cluster_of(p)->settings, "embeddedStore"))
        pass_condition(p, REPLICATED, false, "MoveNeeded",
                       "the names of all files are on the filer's one disk; a DroverOperation of "
                       "type MoveFilerStore moves them to an etcd of three members");
    else if (status_condition(p->status, REPLICATED))
        pass_condition(p, REPLICATED, false, "NotAskedFor", "the spec chooses another store");
}

/* What the spec alone cannot tell. */
static struct outcome refuse_misfits(struct pass *p, enum store_kind kind)
{
    struct component *filers =
        &cluster_of(p)->components[filers_of(cluster_of(p)) - cluster_of(p)->components];
    if (kind == STORE_ETCD && true_at(cluster_of(p)->settings, "embeddedStore"))
        return stalled(REASON_INVALID_SPEC,
                       "spec.seaweedfs.embeddedStore: the names are in DroverCluster %s, and "
                       "cannot move back",
                       dependent_name(cluster_of(p)));
    if (kind != STORE_EMBEDDED || filers->replicas <= 1)
        return DONE;
    filers->replicas = 1; /* so that none is added meanwhile */
    return stalled(REASON_INVALID_SPEC,
                   "spec.components.filer.replicas: embedded stores drift apart; run the "
                   "operation MoveFilerStore first");
}

struct outcome seaweed_provide_store(struct pass *p, const struct component *none)
{
    struct outcome chosen = choose_store(p);
    enum store_kind kind = seaweed_store_kind(cluster_of(p));
    judge_replication(p, kind);
    if (kind == STORE_ETCD && p->formed)
        share_dependent_health(p);
    struct outcome fits = refuse_misfits(p, kind);
    TRY(chosen);
    TRY(ensure_etcd(p));
    return fits;
}

struct outcome seaweed_await_store(struct pass *p, const struct component *none)
{
    if (seaweed_store_kind(cluster_of(p)) != STORE_ETCD)
        return DONE;
    const struct child *etcd = pass_child(p, KIND_DEPENDENT, dependent_name(cluster_of(p)));
    if (etcd && contains(etcd->dependent.message, "cannot pull image"))
        return waiting(REASON_PODS_NOT_READY,
                       "DroverCluster %s: %s; see spec.seaweedfs.etcdStore.image", etcd->name,
                       etcd->dependent.message);
    return await_dependent(p);
}

/* Watching it ---------------------------------------------------------------------------------- */

/* Another for each loss, so that a value that is left in the spec accepts no later one. */
static const char *loss_token(const struct cluster *cluster)
{
    uint64_t hash =
        hash_number(token_of(cluster), integer_at(seaweed_store_fact(cluster), "resets"));
    return textf("loss-%08x", (unsigned)(hash ^ hash >> 32));
}

static const struct member *refusing_filer(const struct cluster *cluster)
{
    const json_t *store = seaweed_store_fact(cluster);
    if (!true_at(store, "marked") && !true_at(store, "lost"))
        return NULL; /* what it refused has been accepted since */
    each_member(m, filers_of(cluster))
        if (m->pod && m->pod->pod.exit_code == EXIT_STORE_LOST &&
            !equal(m->pod->uid, string_at(m->record, "restart")))
            return m;
    return NULL;
}

/* Without a mark, only its claim tells. */
static bool has_changed_disk(const struct cluster *cluster)
{
    const struct component *filers = filers_of(cluster);
    if (seaweed_store_kind(cluster) != STORE_EMBEDDED || !filers->member_count ||
        true_at(seaweed_store_fact(cluster), "marked"))
        return false;
    const char *known = string_at(filers->members->record, "claim");
    return known && filers->members->claim && !equal(known, filers->members->claim->uid);
}

const char *seaweed_why_store_lost(const struct cluster *cluster)
{
    if (!true_at(seaweed_store_fact(cluster), "lost") && !refusing_filer(cluster) &&
        !has_changed_disk(cluster))
        return NULL;
    enum store_kind kind = seaweed_store_kind(cluster);
    const char *store = kind == STORE_ETCD     ? textf("DroverCluster %s", dependent_name(cluster))
                        : kind == STORE_SHARED ? "the database of spec.seaweedfs.filerStore"
                                               : "the filer's disk";
    return textf(
        "%s has lost the names of the files, so no filer serves from it. Put its data back "
        "and delete the filer's pods, or restore a backup into a new cluster. To go on with "
        "it as it is, set spec.seaweedfs.acceptStore to %s",
        store, loss_token(cluster));
}

/* Whether a filer has passed the guard of the template that is wanted now. */
static bool is_vouched_for(struct pass *p)
{
    const struct component *filers = filers_of(cluster_of(p));
    if (!seaweed_store_is_guarded(cluster_of(p)) ||
        !pass_is_current(p, pass_child(p, KIND_STATEFULSET, filers->full_name)))
        return false;
    each_member(m, filers)
        if (member_is_ready(m) && !member_is_outdated(p, m))
            return true;
    return false;
}

static bool has_ready_filer(const struct cluster *cluster)
{
    each_member(m, filers_of(cluster))
        if (member_is_ready(m))
            return true;
    return false;
}

/* Its backups go to a new location, where they push out none from before the loss. */
static struct outcome accept_loss(struct pass *p)
{
    struct cluster *cluster = cluster_of(p);
    put_fact(cluster, "disk", json_string(loss_token(cluster) + strlen("loss-")));
    put_fact(cluster, "resets",
             json_integer(integer_at(seaweed_store_fact(cluster), "resets") + 1));
    put_fact(cluster, "marked", NULL);
    put_fact(cluster, "lost", NULL);
    each_member(m, filers_of(cluster)) {
        json_put(m->record, NULL, "claim");
        if (m->pod && !member_is_ready(m)) /* rather than wait for the kubelet's next try */
            json_put(m->record, json_string(m->pod->uid), "restart");
    }
    record_save(p);
    const char *earlier = string_at(p->status, "backup", "location");
    if (p->writing)
        pass_event(p, "Warning", "FilerStoreAccepted", "the store counts as it is%s%s",
                   earlier ? "; earlier backups stay in " : "", earlier ? earlier : "");
    return p->verdict;
}

static struct outcome follow_filers(struct pass *p)
{
    struct cluster *cluster = cluster_of(p);
    const json_t *store = seaweed_store_fact(cluster);
    bool is_lost = true_at(store, "lost");
    if (seaweed_why_store_lost(cluster) &&
        equal(string_at(cluster->settings, "acceptStore"), loss_token(cluster)))
        return accept_loss(p);
    if (!is_lost &&
        (has_changed_disk(cluster) || (refusing_filer(cluster) && !has_ready_filer(cluster)))) {
        seaweed_pin_store_disk(cluster);
        put_fact(cluster, "lost", json_true());
        return record_save(p);
    }
    if ((is_lost || !true_at(store, "marked")) && is_vouched_for(p)) {
        put_fact(cluster, "marked", json_true());
        put_fact(cluster, "lost", NULL);
        return record_save(p);
    }
    /* A filer from before the guard would go on serving its empty disk. */
    each_member(m, filers_of(cluster))
        if (is_lost && !true_at(store, "marked") && member_is_ready(m))
            TRY(restart_pod_now(p, m));
    return DONE;
}

struct outcome seaweed_watch_store(struct pass *p, const struct component *none)
{
    struct outcome verdict = p->paused ? DONE : follow_filers(p);
    /* Pruning waits for the filer, which may wait for the claim that the Job's pod still has. */
    if (!p->writing && !p->paused && !filers_of(cluster_of(p))->stopped)
        pass_remove_ended_job(p, MOVE_JOB);
    const char *why = seaweed_why_store_lost(cluster_of(p));
    if (!why)
        return p->writing ? STEP_WAIT : verdict;
    if (true_at(seaweed_store_fact(cluster_of(p)), "lost") || !has_ready_filer(cluster_of(p)))
        note_outage(p, "the filer's store has lost the names of the files");
    return stalled(REASON_FILER_STORE_LOST, "%s", why);
}
