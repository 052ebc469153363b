/* Facts go in. */
#include "worker/cache/cluster_state.h"

#include <utlist.h>

#include "drover/limits.h"
#include "drover/scan.h"

struct tenant *tenant_new(const char *namespace, const char *name)
{
    struct tenant *tenant = xcalloc(1, sizeof(*tenant));
    tenant->namespace = xstrdup(namespace);
    tenant->name = xstrdup(name);
    tenant->shard = shard_of(namespace, name);
    return tenant;
}

static void drop_document(struct document **list, struct document *document)
{
    while (*list != document)
        list = &(*list)->next;
    *list = document->next;
    free(document->name);
    free(document->uid);
    free(document->text);
    free(document);
}

void tenant_drop_round(struct tenant *tenant, struct round *round)
{
    LL_DELETE(tenant->rounds, round);
    struct call *call, *next;
    LL_FOREACH_SAFE(round->calls, call, next) {
        free(call->answer.failure);
        free(call->answer.body);
        free(call->answer.errors);
        free(call);
    }
    free(round);
}

static void drop_setback(struct tenant *tenant, struct setback *setback)
{
    LL_DELETE(tenant->setbacks, setback);
    free(setback->name);
    free(setback->message);
    free(setback);
}

/* What passes learned holds for one incarnation of the resource only. */
static void forget_passes(struct tenant *tenant)
{
    while (tenant->rounds)
        tenant_drop_round(tenant, tenant->rounds);
    while (tenant->setbacks)
        drop_setback(tenant, tenant->setbacks);
    secret_free(TAKE(tenant->lost_identity));
    free(TAKE(tenant->reread_operation));
    free(tenant->health.text);
    memset(&tenant->health, 0, sizeof(tenant->health));
    memset(&tenant->report, 0, sizeof(tenant->report));
    memset(&tenant->vitals, 0, sizeof(tenant->vitals));
    memset(&tenant->record, 0, sizeof(tenant->record));
    memset(&tenant->search, 0, sizeof(tenant->search));
    tenant->inputs++;
    tenant->is_forming = false;
}

void tenant_free(struct tenant *tenant)
{
    if (!tenant)
        return;
    while (tenant->children)
        tenant_drop_child(tenant, tenant->children);
    while (tenant->operations)
        drop_document(&tenant->operations, tenant->operations);
    tenant_remove_resource(tenant);
    free(tenant->namespace);
    free(tenant->name);
    free(tenant);
}

bool tenant_has_resource(const struct tenant *tenant)
{
    return tenant->resource;
}

bool tenant_has_unseen_spec(const struct tenant *tenant)
{
    struct span text = span_of(tenant->resource ? tenant->resource->text : NULL);
    return scan_integer(scan_at(text, "metadata", "generation")) >
           scan_integer(scan_at(text, "status", "observedGeneration"));
}

bool tenant_is_probed(const struct tenant *tenant)
{
    return tenant->health.text;
}

bool tenant_is_forming(const struct tenant *tenant)
{
    return tenant->is_forming;
}

bool tenant_can_wait(const struct tenant *tenant, enum kind changed)
{
    if (!tenant->is_forming || (changed != KIND_POD && changed != KIND_CLAIM))
        return false;
    each_child(child, tenant)
        if (child->kind == KIND_POD && !child->pod.ready)
            return true;
    return changed == KIND_CLAIM;
}

bool tenant_is_empty(const struct tenant *tenant)
{
    return !tenant->resource && !tenant->operations && !tenant->children;
}

uint64_t tenant_edition(const struct tenant *tenant)
{
    return tenant->resource ? resource_edition(span_of(tenant->resource->text)) : 0;
}

size_t tenant_weight(const struct tenant *tenant)
{
    size_t weight = sizeof(*tenant) + secret_size(tenant->lost_identity);
    each_child(child, tenant)
        weight += sizeof(*child) + strlen(child->name) + span_of(child->text).length +
                  span_of(child->shared_fields).length +
                  (child->kind == KIND_SECRET ? secret_size(child->secret.data) : 0) +
                  (child->kind == KIND_POD
                       ? span_of(child->pod.image).length + span_of(child->pod.problem).length
                       : 0);
    for (const struct round *round = tenant->rounds; round; round = round->next)
        if (round->is_reference && round->calls)
            weight += sizeof(*round) + span_of(round->calls->answer.body).length;
    return weight;
}

void tenant_lighten(struct tenant *tenant)
{
    each_child(child, tenant)
        child_drop_text(child);
}

void tenant_park(struct tenant *tenant, const char *why)
{
    tenant->parked_for = why;
    while (tenant->children)
        tenant_drop_child(tenant, tenant->children);
    secret_free(TAKE(tenant->lost_identity));
    tenant_reference_changed(tenant, KIND_COUNT, NULL);
}

struct document *tenant_document(const struct tenant *tenant, bool is_operation, const char *name)
{
    struct document *document = is_operation ? tenant->operations : tenant->resource;
    while (document && !equal(document->name, name))
        document = document->next;
    return document;
}

static bool is_same_spec(const struct document *document, struct span text)
{
    struct span a = scan_at(span_of(document->text), "spec"), b = scan_at(text, "spec");
    return a.length == b.length && (!a.length || memcmp(a.data, b.data, a.length) == 0);
}

bool tenant_store_document(struct tenant *tenant, bool is_operation, struct span text, bool force)
{
    struct document **list = is_operation ? &tenant->operations : &tenant->resource;
    auto_free char *trimmed = resource_trim(text);
    text = span_of(trimmed);
    struct span metadata = scan_at(text, "metadata");
    int64_t version = scan_integer(scan_at(metadata, "resourceVersion"));
    auto_free char *name = !is_operation && resource_is_stub(text)
                               ? xstrdup(tenant->name)
                               : scan_string(scan_at(metadata, "name"));
    auto_free char *uid = scan_string(scan_at(metadata, "uid"));
    if (!name || !uid || (!is_operation && !equal(name, tenant->name)))
        return false;

    struct document *old = tenant_document(tenant, is_operation, name);
    if (old) {
        old->listed = true;
        if (version == old->version ? equal(old->text, trimmed) : version < old->version && !force)
            return false;
        if (!is_operation && !equal(old->uid, uid))
            forget_passes(tenant);
        tenant->is_confirmed &= is_operation || version >= old->version;
        /* After a restore, an old generation may come back with a new spec. */
        tenant->inputs += !is_operation && !is_same_spec(old, text);
        drop_document(list, old);
    }
    struct document *document = xmalloc(sizeof(*document));
    *document = (struct document){ .name = TAKE(name),
                                   .uid = TAKE(uid),
                                   .version = version,
                                   .text = TAKE(trimmed),
                                   .listed = true };
    LL_PREPEND(*list, document);
    return true;
}

bool tenant_put_resource(struct tenant *tenant, struct span text)
{
    return tenant_store_document(tenant, false, text, tenant->in_snapshot);
}

bool tenant_remove_resource(struct tenant *tenant)
{
    if (tenant->resource)
        drop_document(&tenant->resource, tenant->resource);
    forget_passes(tenant);
    return tenant->operations; /* some may have to fail with it */
}

bool tenant_put_operation(struct tenant *tenant, struct span text)
{
    return tenant_store_document(tenant, true, text, tenant->in_snapshot);
}

bool tenant_remove_operation(struct tenant *tenant, const char *name)
{
    struct document *operation = tenant_document(tenant, true, name);
    if (!operation)
        return false;
    drop_document(&tenant->operations, operation);
    return true;
}

void tenant_begin_snapshot(struct tenant *tenant)
{
    tenant->in_snapshot = true;
    if (tenant->resource)
        tenant->resource->listed = false;
    struct document *operation;
    LL_FOREACH(tenant->operations, operation)
        operation->listed = false;
}

void tenant_end_snapshot(struct tenant *tenant)
{
    tenant->in_snapshot = false;
    if (tenant->resource && !tenant->resource->listed)
        tenant_remove_resource(tenant);
    struct document *operation, *next;
    LL_FOREACH_SAFE(tenant->operations, operation, next)
        if (!operation->listed)
            drop_document(&tenant->operations, operation);
}

struct child *tenant_child(const struct tenant *tenant, enum kind kind, const char *name)
{
    each_child(child, tenant)
        if (child->kind == kind && equal(child->name, name))
            return child;
    return NULL;
}

static bool is_identity(const struct tenant *tenant, const struct child *child)
{
    return child->kind == KIND_SECRET && starts_with(child->name, tenant->name) &&
           equal(child->name + strlen(tenant->name), IDENTITY_SUFFIX);
}

/* Builders read Secrets and the addresses of Services. */
static bool feeds_builders(const struct child *child)
{
    return child->kind == KIND_SECRET || child->kind == KIND_SERVICE;
}

void tenant_drop_child(struct tenant *tenant, struct child *child)
{
    if (is_identity(tenant, child) && child->labelled && !child->deleting_since_unix) {
        secret_free(tenant->lost_identity);
        tenant->lost_identity = TAKE(child->secret.data);
    }
    tenant->inputs += feeds_builders(child);
    LL_DELETE(tenant->children, child);
    child_free(child);
}

static bool changes_builders(const struct child *old, const struct child *child)
{
    if (child->kind == KIND_SERVICE)
        return !equal(old->service_ip, child->service_ip) || old->owner != child->owner ||
               old->labelled != child->labelled;
    return feeds_builders(child) && old->digest != child->digest;
}

/* Passes read the status of pods, claims, Jobs and dependents alone. */
static bool is_mere_status(const struct child *old, const struct child *child)
{
    return kind_is_applied(child->kind) && child->kind != KIND_DEPENDENT &&
           equal(old->uid, child->uid) && old->digest == child->digest &&
           old->deleting_since_unix == child->deleting_since_unix;
}

bool tenant_store_child(struct tenant *tenant, struct child *child, bool force)
{
    struct child *old = tenant_child(tenant, child->kind, child->name);
    if (old && child->version <= old->version && !force) {
        old->known.listed = true;
        child_free(child);
        return false;
    }
    bool matters = !old || !is_mere_status(old, child) || old->known.agreed_digest != old->digest;
    if (old) {
        if (equal(old->uid, child->uid))
            child->known = old->known;
        tenant->inputs += changes_builders(old, child);
        LL_DELETE(tenant->children, old);
        child_free(old);
    }
    if (child->digest == child->known.agreed_digest)
        child_drop_text(child);
    if (is_identity(tenant, child) && child->labelled)
        secret_free(TAKE(tenant->lost_identity));
    child->known.listed = true;
    LL_PREPEND(tenant->children, child);
    return matters;
}

void tenant_doubt_child(struct tenant *tenant, enum kind kind, const char *name, bool exists)
{
    if (exists && !tenant_child(tenant, kind, name))
        tenant_store_child(tenant, child_unknown(kind, name), true);
    struct child *child = tenant_child(tenant, kind, name);
    if (child)
        child->reread_at = 0;
}

struct child *tenant_child_as_of(const struct tenant *tenant, enum kind kind, struct span text)
{
    struct span metadata = scan_into(text, "metadata");
    auto_free char *name = scan_string(scan_at(metadata, "name"));
    struct child *child = tenant_child(tenant, kind, name);
    return child && child->version &&
                   child->version == scan_integer(scan_at(metadata, "resourceVersion"))
               ? child
               : NULL;
}

bool tenant_put_child(struct tenant *tenant, enum kind kind, struct span text)
{
    if (!tenant->in_list[kind] && tenant_child_as_of(tenant, kind, text))
        return false; /* the echo of our own write */
    struct child *child = child_read(kind, text, tenant->name, tenant->shard);
    if (child && tenant->in_list[kind])
        child_pack_text(child);
    return child && tenant_store_child(tenant, child, tenant->in_list[kind]);
}

bool tenant_remove_child(struct tenant *tenant, enum kind kind, struct span text)
{
    struct span metadata = scan_at(text, "metadata");
    auto_free char *name = scan_string(scan_at(metadata, "name"));
    struct child *child = tenant_child(tenant, kind, name);
    if (!child || child->version > scan_integer(scan_at(metadata, "resourceVersion")))
        return false;
    tenant_drop_child(tenant, child);
    return true;
}

void tenant_begin_list(struct tenant *tenant, enum kind kind)
{
    tenant->in_list[kind] = true;
    each_child(child, tenant)
        if (child->kind == kind)
            child->known.listed = false;
}

void tenant_end_list(struct tenant *tenant, enum kind kind)
{
    tenant->in_list[kind] = false;
    child_end_packing();
    struct child *child, *next;
    LL_FOREACH_SAFE(tenant->children, child, next)
        if (child->kind == kind && !child->known.listed)
            tenant_drop_child(tenant, child);
}

struct setback *tenant_setback(const struct tenant *tenant, enum kind kind, const char *name)
{
    struct setback *setback = tenant->setbacks;
    while (setback && !(setback->kind == kind && equal(setback->name, name)))
        setback = setback->next;
    return setback;
}

void tenant_clear_setback(struct tenant *tenant, enum kind kind, const char *name)
{
    struct setback *setback = tenant_setback(tenant, kind, name);
    if (setback)
        drop_setback(tenant, setback);
}

bool tenant_has_references(const struct tenant *tenant)
{
    struct round *round;
    LL_FOREACH(tenant->rounds, round)
        if (round->is_reference)
            return true;
    return false;
}

bool tenant_reference_changed(struct tenant *tenant, enum kind kind, const char *name)
{
    bool changed = false;
    struct round *round, *next;
    LL_FOREACH_SAFE(tenant->rounds, round, next) {
        if (round->is_reference && (!name || round->scope == reference_scope(kind, name))) {
            tenant_drop_round(tenant, round);
            changed = true;
        }
    }
    tenant->inputs += changed;
    return changed;
}

uint64_t reference_scope(enum kind kind, const char *name)
{
    return hash_text(hash_number(HASH_START, kind), name);
}

bool round_has_pending(const struct round *round)
{
    struct call *call;
    LL_SEARCH_SCALAR(round->calls, call, pending, true);
    return call;
}
