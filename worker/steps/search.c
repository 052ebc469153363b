/*
 * Looks for what the watches cannot show, when a cluster is new or lacks a pod or a claim: children
 * that were restored from another namespace, and so carry another shard's label; and the range of
 * uids that the namespace demands, as on OpenShift.
 */
#include "drover/scan.h"
#include "worker/pass/record.h"
#include "worker/steps/steps.h"

#define FIRST_PAUSE (30 * SECONDS) /* between searches; it doubles */
#define MOST_DOUBLINGS 4
#define START_UP (2 * MINUTES) /* in which a new cluster's pods are expected to be missing */
#define BATCH 16

static enum verdict list(struct pass *p, const char *path, struct span *items)
{
    const struct answer *answer;
    TRY(pass_get(p, path, &answer));
    if (answer->status != 200 && answer->status != 404)
        return pass_wait(p, "APIError", "cannot list %.*s: %s", (int)strcspn(path, "?"), path,
                         answer_summary(p, answer));
    *items = scan_at(span_of(answer->body), "items");
    return STEP_DONE;
}

enum verdict relabel_strays(struct pass *p, enum kind kind)
{
    struct tenant *tenant = p->tenant;
    struct span items = { 0 };
    TRY(list(p,
             textf(p->cluster,
                   "%s?limit=%d&labelSelector=app.kubernetes.io/managed-by%%3Ddrover," LABEL_CLUSTER
                   "%%3D%s," LABEL_SHARD "!%%3D%d",
                   child_path(p, kind, NULL), BATCH, tenant->name, tenant->shard),
             &items));
    bool found_any = false;
    for (struct span item; scan_next_element(&items, &item);) {
        struct child *stray = child_read(kind, item, tenant->name, tenant->shard);
        const struct child *known = stray ? tenant_child(tenant, kind, stray->name) : NULL;
        if (stray && !(known && known->watched))
            pass_patch(p, stray,
                       json_make("{metadata: {labels: {" LABEL_SHARD ": '%d'}}}", tenant->shard));
        found_any |= stray != NULL;
        child_free(stray);
    }
    if (!found_any)
        return STEP_DONE;
    tenant->record.checked = tenant->record.saved = 0; /* there is more to hold it against */
    return pass_wait(p, "Progressing", "taking in %s that were restored from elsewhere",
                     kinds[kind].plural);
}

/* A range is FIRST/COUNT or FIRST-LAST. */
static int32_t first_of_range(struct span annotation)
{
    auto_free char *range = scan_string(annotation);
    long long first = range ? strtoll(range, NULL, 10) : 0;
    return first > 0 && first <= INT32_MAX ? (int32_t)first : 0;
}

static enum verdict read_ranges(struct pass *p)
{
    struct span items = { 0 }, namespace = { 0 };
    TRY(list(p,
             textf(p->cluster, "/api/v1/namespaces?fieldSelector=metadata.name%%3D%s",
                   p->cluster->namespace),
             &items));
    scan_next_element(&items, &namespace);
    struct span annotations = scan_at(namespace, "metadata", "annotations");
    int32_t user = first_of_range(scan_at(annotations, "openshift.io/sa.scc.uid-range"));
    int32_t group = first_of_range(scan_at(annotations, "openshift.io/sa.scc.supplemental-groups"));
    p->tenant->search.user = user;
    p->tenant->search.group = group ? group : user;
    return STEP_DONE;
}

static bool lacks_children(struct pass *p)
{
    each_component(c, p->cluster)
        each_member(m, c)
            if ((member_wants_pod(m) && !m->pod) ||
                (c->role->data.name && !m->claim && (m->pod || json_at(m->record, "claim"))))
                return true;
    return false;
}

static bool is_due(struct pass *p)
{
    struct tenant *tenant = p->tenant;
    if (tenant->search.is_under_way)
        return true;
    if (!p->identity)
        return !tenant->search.count;
    if (!lacks_children(p)) {
        tenant->search.count = 0;
        return false;
    }
    if (!p->cluster->initialised && p->identity->watched &&
        p->now.unix_time < p->identity->created_unix + START_UP)
        return false;
    if (p->now.boot < tenant->search.due_at)
        pass_wake_at(p, tenant->search.due_at);
    return p->now.boot >= tenant->search.due_at;
}

static enum verdict search(struct pass *p)
{
    enum verdict claims = relabel_strays(p, KIND_CLAIM);
    enum verdict pods = p->identity ? relabel_strays(p, KIND_POD) : STEP_DONE;
    TRY(read_ranges(p));
    return MAX(claims, pods);
}

/* Pods that run are left as they are. */
static enum verdict follow_ranges(struct pass *p)
{
    each_component(c, p->cluster)
        each_member(m, c)
            if (m->pod)
                return STEP_DONE;
    json_t *ids =
        !p->tenant->search.user
            ? NULL
            : json_make("{user: %d, group: %d}", p->tenant->search.user, p->tenant->search.group);
    if (p->identity)
        return record_set_fact(p, FACT_NAMESPACE_IDS, ids);
    if (ids)
        json_put(p->cluster->record, ids, "facts", FACT_NAMESPACE_IDS);
    return STEP_DONE;
}

enum verdict step_search(struct pass *p, const struct component *none)
{
    struct tenant *tenant = p->tenant;
    if (p->preview || p->paused)
        return STEP_DONE;
    if (!is_due(p))
        return p->identity ? STEP_DONE : follow_ranges(p);
    tenant->search.is_under_way = true;
    struct blocker before = p->blocker;
    enum verdict verdict = search(p);
    /* A search that is refused must not keep a cluster that runs from healing. */
    bool gives_up = verdict != STEP_DONE && p->identity && p->formed && !p->asking && !p->writing &&
                    !equal(p->latest.reason, "Progressing");
    if (gives_up)
        p->blocker = before;
    else
        TRY(verdict == STEP_DONE ? follow_ranges(p) : verdict);
    tenant->search.is_under_way = false;
    tenant->search.count = MIN(tenant->search.count + 1, MOST_DOUBLINGS + 1);
    if (p->identity)
        tenant->search.due_at = p->now.boot + (FIRST_PAUSE << (tenant->search.count - 1));
    return STEP_DONE;
}
