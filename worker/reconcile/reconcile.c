/* A pass: observe, converge, operate, back up, report. */
#include <utlist.h>

#include "drover/scan.h"
#include "worker/backup/backup.h"
#include "worker/ops/ops.h"
#include "worker/ops/requests.h"
#include "worker/model/mistakes.h"
#include "worker/pass/record.h"
#include "worker/reconcile/vitals.h"
#include "worker/steps/steps.h"

#define FALL_BACK_PAUSE (10 * SECONDS)

const struct environment default_environment = {
    .cluster_domain = "cluster.local",
    .fleet_namespace = "drover-system",
    .missing_kinds = 1U << KIND_POD_MONITOR,
    .distribution = "unknown",
    .probe_interval = 1 * MINUTES,
    .probe_rate = 7,
    .replace_after = 15 * MINUTES,
    .settle_percent = 100,
};

static struct pass begin_pass(struct tenant *tenant, struct cluster *cluster,
                              const struct environment *environment, struct instant now)
{
    *cluster = (struct cluster){
        .namespace = tenant->namespace,
        .name = tenant->name,
        .domain = environment->cluster_domain,
        .replace_after = environment->replace_after,
        .pool = pool_new(),
    };
    tenant->passes++;
    return (struct pass){
        .tenant = tenant,
        .environment = environment,
        .now = now,
        .cluster = cluster,
        .step = "spec",
        .conditions = keep(cluster, json_object()),
        .effects = { .wake_at = NEVER },
    };
}

/* Everything but the spec, which alone may be beyond parsing. */
static void read_resource(struct pass *p)
{
    struct tenant *tenant = p->tenant;
    struct cluster *cluster = p->cluster;
    struct span text = span_of(tenant->resource->text);
    cluster->uid = tenant->resource->uid;
    cluster->generation = scan_integer(scan_at(text, "metadata", "generation"));
    p->status = keep(cluster, json_parse(scan_at(text, "status"), NULL));
    p->journal = keep(cluster, json_deep_copy(json_at(p->status, "operation")));
    p->disruption = json_at(p->status, "disruption");
    p->backup = json_at(p->status, "backup");
    p->formed = true_at(p->status, "formed");
    p->paused = span_is(scan_at(text, "spec", "paused"), "true");

    if (tenant->generation != cluster->generation)
        tenant_reference_changed(tenant, KIND_COUNT, NULL); /* it may refer to other things now */
    tenant->generation = cluster->generation;
    p->stamp = hash_number(hash_number(HASH_START, cluster->generation), tenant->inputs);
}

static enum verdict read_spec(struct pass *p)
{
    struct cluster *cluster = p->cluster;
    struct error error;
    p->step = "spec";
    if (!cluster->spec)
        cluster->spec =
            keep(cluster, json_parse(scan_at(span_of(p->tenant->resource->text), "spec"), &error));
    if (!cluster->spec)
        return pass_fail(p, REASON_INVALID, "spec: cannot be read: %s", error.text);
    if (!cluster_parse(cluster, &error))
        return pass_fail(p, REASON_INVALID, "%s", error.text);
    if (integer_at(p->journal, "format") > JOURNAL_FORMAT)
        return pass_fail(p, "NewerDrover",
                         "a newer Drover has written status.operation, so this one "
                         "leaves the cluster alone");
    if (!judge_mistakes(p))
        return STEP_FAILED;
    TRY(record_attach(p));
    p->is_attached = true;
    return STEP_DONE;
}

/* A bad edit must not end the healing of what runs. Its refusal stands, so nothing is disrupted. */
static enum verdict read_accepted_spec(struct pass *p)
{
    struct cluster *cluster = p->cluster;
    const char *accepted = string_at(p->status, "acceptedSpec");
    if (!accepted || !equal(p->latest.reason, REASON_INVALID) || !find_identity(p))
        return STEP_FAILED;
    cluster->spec = keep(cluster, json_parse(span_of(accepted), NULL));
    cluster->component_count = 0;
    p->spec_is_refused = true;
    return cluster->spec ? read_spec(p) : STEP_FAILED;
}

static const struct component *lacking_workload(const struct pass *p)
{
    each_component(c, p->cluster)
        each_member(m, c)
            if (c->role->workload == STATEFULSET ? !pass_child(p, KIND_STATEFULSET, c->full_name)
                                                 : member_wants_pod(m) && !m->pod)
                return c;
    return NULL;
}

/* A template is refused only when it is built or sent. A lost workload returns on the last one. */
static void fall_back(struct pass *p)
{
    const struct component *refused = lacking_workload(p);
    if (!refused || !equal(p->blocker.reason, REASON_INVALID) || p->spec_is_refused || p->writing ||
        !p->record_is_checked)
        return;
    if (p->now.boot < p->tenant->fall_back_at) {
        pass_wake_at(p, p->tenant->fall_back_at);
        return;
    }
    struct cluster cluster;
    struct pass old = begin_pass(p->tenant, &cluster, p->environment, p->now);
    read_resource(&old);
    old.latest = p->blocker;
    old.stamp = ~p->stamp; /* what it makes must not pass for current */
    const struct component *c =
        read_accepted_spec(&old) == STEP_DONE ? lacking_workload(&old) : NULL;
    if (c) {
        tenant_clear_setback(p->tenant, KIND_STATEFULSET, c->full_name);
        each_member(m, c)
            tenant_clear_setback(p->tenant, KIND_POD, m->name);
        pass_enter(&old, "fall-back", HASH_START);
        pass_leave(
            &old, (c->role->workload == STATEFULSET ? step_statefulset : step_pod_groups)(&old, c));
    }
    if (old.writing)
        p->tenant->fall_back_at = p->now.boot + FALL_BACK_PAUSE;
    LL_CONCAT(p->effects.requests, old.effects.requests);
    p->writing = old.writing;
    pool_free(cluster.pool);
}

static void fail_orphans(struct pass *p)
{
    struct blocker before = p->blocker;
    pass_enter(p, "operations", HASH_START);
    pass_leave(p, end_orphaned_requests(p));
    if (!p->writing)
        p->blocker = before;
}

static void run_stages(struct pass *p)
{
    bool deleting;
    fail_orphans(p);
    if (p->writing)
        p->effects.outcome = OUTCOME_WORKING;
    if (p->writing || !p->tenant->resource)
        return;
    manage_finalizer(p, &deleting);
    if (deleting && !p->blocker.reason)
        return;
    if (!deleting && !p->writing &&
        (read_spec(p) == STEP_DONE || read_accepted_spec(p) == STEP_DONE)) {
        observe(p);
        converge(p);
        fall_back(p);
        operate(p);
        back_up(p);
        prune(p);
    }
    close_disruption(p);
    report(p);
}

struct effects pipeline_pass(struct tenant *tenant, const struct environment *environment,
                             struct instant now)
{
    struct cluster cluster;
    struct pass p = begin_pass(tenant, &cluster, environment, now);
    if (tenant->resource)
        read_resource(&p);
    pass_expire_rounds(&p);
    if (pass_reread(&p))
        p.effects.outcome = OUTCOME_WORKING;
    else
        run_stages(&p);
    if (p.effects.outcome == OUTCOME_SETTLED)
        pass_drop_unused_rounds(&p);
    if (tenant->resource)
        take_vitals(&p);
    tenant->is_forming = !p.formed;
    pool_free(cluster.pool);
    return p.effects;
}

json_t *pipeline_preview(const json_t *resource, const struct environment *environment,
                         struct error *error)
{
    struct tenant *tenant = tenant_new(string_at(resource, "metadata", "namespace"),
                                       string_at(resource, "metadata", "name"));
    struct cluster cluster;
    struct pass p = begin_pass(tenant, &cluster, environment, (struct instant){ 0 });
    json_auto_t *objects = p.preview = json_array();
    cluster.uid = "preview";
    cluster.generation = 1;
    cluster.spec = json_at(resource, "spec") ? json_at(resource, "spec") : json_null();
    if (read_spec(&p) == STEP_DONE)
        converge(&p);

    bool failed = p.blocker.stalls;
    if (failed)
        error_set(error, "%s", p.blocker.message);
    for (struct request *request; (request = p.effects.requests); request_free(request))
        p.effects.requests = request->next;
    pool_free(cluster.pool);
    tenant_free(tenant);
    return failed ? NULL : json_share(objects);
}

json_t *pipeline_forecast(struct tenant *tenant, const struct environment *environment,
                          struct instant now, struct request **reads)
{
    struct cluster cluster;
    struct pass p = begin_pass(tenant, &cluster, environment, now);
    read_resource(&p);
    p.paused = true; /* so that nothing is written */
    read_spec(&p);
    json_auto_t *actions = forecast(&p);
    pool_free(cluster.pool);
    *reads = p.effects.requests;
    return *reads ? NULL : json_share(actions);
}
