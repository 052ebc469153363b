/* DroverOperations: each runs once, oldest first, and ends in Succeeded or Failed. */
#include <utlist.h>

#include "drover/scan.h"
#include "worker/ops/ops.h"
#include "worker/ops/requests.h"
#include "worker/pass/record.h"

/* Any but the first may be what a stuck operation needs, so none queues behind one. */
enum lane { LANE_ORDINARY, LANE_REPLACEMENT, LANE_RECOVERY, LANE_BACKUP };

/* Marks the pods by uid, so that each is restarted once however often the roll is resumed. */
static enum verdict mark_for_restart(struct pass *p)
{
    const char *component = string_at(p->journal, "request", "component");
    const char *request = string_at(p->journal, "request", "uid");
    const char *name = string_at(p->journal, "request", "member");
    const struct member *only = member_named(p->cluster, name);
    if (equal(string_at(p->cluster->record, "lastRestart"), request))
        return STEP_DONE;
    if (name && !only)
        return pass_fail(p, REASON_REFUSED, "spec.member: the cluster has no member %s", name);
    if (component && !component_named(p->cluster, component))
        return pass_fail(p, REASON_REFUSED, "spec.component: the cluster has no component %s",
                         component);
    each_component(c, p->cluster)
        each_member(m, c)
            if (m->pod && (!only || m == only) && (!component || equal(c->name, component)))
                json_put(m->record, json_string(m->pod->uid), "restart");
    json_put(p->cluster->record, json_string(request), "lastRestart");
    return record_save(p);
}

const struct phase *request_procedure(const struct pass *p, const char *type)
{
    static const struct phase restart[] = { { "mark", mark_for_restart },
                                            { "roll", phase_roll },
                                            { 0 } };

    const struct engine *engine = p->cluster->engine;
    return equal(type, "Restart")            ? restart
           : equal(type, "RotateCA")         ? rotate_authorities
           : equal(type, "FinishCARotation") ? finish_rotation
           : equal(type, "FinalizeUpgrade")  ? engine->finalize_upgrade
           : equal(type, "MoveFilerStore")   ? engine->move_store
           : equal(type, "RecoverQuorum")    ? engine->recover_quorum
                                             : NULL;
}

static bool has_ended(const char *text)
{
    struct span phase = scan_at(span_of(text), "status", "phase");
    return scan_is(phase, "Succeeded") || scan_is(phase, "Failed");
}

static const char *field_of(struct pass *p, const struct document *request, const char *part,
                            const char *key)
{
    return keep_text(p->cluster, scan_string(scan_at(span_of(request->text), part, key)));
}

enum verdict set_request_phase(struct pass *p, const struct document *request, const char *phase,
                               const char *reason, const char *message, const json_t *more)
{
    if (equal(field_of(p, request, "status", "phase"), phase) &&
        equal(field_of(p, request, "status", "reason"), reason) &&
        equal(field_of(p, request, "status", "message"), message))
        return STEP_DONE;
    const char *now = keep_text(p->cluster, format_time(p->now.unix_time));
    const char *started = field_of(p, request, "status", "startTime");
    const char *owner = field_of(p, request, "status", "clusterUID");
    bool is_end = equal(phase, "Succeeded") || equal(phase, "Failed");
    const char *condition = !is_end ? "Reconciling" : equal(phase, "Failed") ? "Stalled" : "Ready";
    json_t *status =
        json_make("{phase: %s, reason: %s, message: %s, startTime: %s, completionTime: %s,"
                  " clusterUID: %s,"
                  " conditions: [{type: %s, status: 'True', reason: %s, message: %s}]}",
                  phase, reason, message, started || equal(phase, "Pending") ? started : now,
                  is_end ? now : NULL, owner ? owner : p->cluster->uid, condition, reason, message);
    json_object_update(status, (json_t *)more);
    return pass_write_status(p, request, status);
}

static enum verdict set_phase(struct pass *p, const struct document *request, const char *phase,
                              const char *reason, const char *message)
{
    return set_request_phase(p, request, phase, reason, message, NULL);
}

/* `resource` is the text of the cluster that has the name now; empty if none has. */
static bool is_anothers(const struct document *request, struct span resource)
{
    struct span status = scan_at(span_of(request->text), "status");
    struct span metadata = scan_at(resource, "metadata");
    auto_free char *owner = scan_string(scan_at(status, "clusterUID"));
    if (owner)
        return !scan_is(scan_at(metadata, "uid"), owner);
    /* One that has begun without that mark is another's if the cluster is younger than its start.
     */
    auto_free char *began = scan_string(scan_at(status, "startTime"));
    auto_free char *born = scan_string(scan_at(metadata, "creationTimestamp"));
    return began && (!born || strcmp(began, born) < 0);
}

static bool is_orphan(const struct tenant *tenant, const struct document *request)
{
    return !has_ended(request->text) &&
           is_anothers(request, span_of(tenant->resource ? tenant->resource->text : ""));
}

static const struct document *first_orphan(const struct tenant *tenant)
{
    const struct document *request;
    LL_FOREACH(tenant->operations, request)
        if (is_orphan(tenant, request))
            return request;
    return NULL;
}

bool has_orphaned_requests(const struct tenant *tenant)
{
    return first_orphan(tenant);
}

enum verdict end_orphaned_requests(struct pass *p)
{
    const struct document *request = first_orphan(p->tenant);
    if (!request)
        return STEP_DONE;
    const struct answer *fresh; /* the feed may be behind */
    TRY(pass_get(p,
                 textf(p->cluster, "/apis/drover.dev/v1/namespaces/%s/droverclusters/%s",
                       p->cluster->namespace, p->cluster->name),
                 &fresh));
    if ((fresh->status != 200 && fresh->status != 404) ||
        !is_anothers(request, span_of(fresh->body)))
        return pass_wait(p, "Progressing", "DroverOperation %s has yet to be confirmed",
                         request->name);
    return set_phase(p, request, "Failed", "ClusterDeleted",
                     "the cluster that had taken it up was deleted");
}

const struct document *open_request(const struct pass *p, const char *name, const char *uid)
{
    const struct document *request = tenant_document(p->tenant, true, name);
    return request && equal(request->uid, uid) && !has_ended(request->text) ? request : NULL;
}

static const struct document *journalled_request(const struct pass *p)
{
    return open_request(p, string_at(p->journal, "request", "name"),
                        string_at(p->journal, "request", "uid"));
}

enum verdict finish_request(struct pass *p, const char *failure)
{
    const struct document *request = journalled_request(p);
    if (!request)
        return STEP_DONE;
    return failure ? set_phase(p, request, "Failed", REASON_REFUSED, failure)
                   : set_phase(p, request, "Succeeded", "Completed", "the operation has finished");
}

static enum lane lane_of(struct pass *p, const struct document *request)
{
    const char *type = field_of(p, request, "spec", "type");
    return equal(type, "RecoverQuorum")   ? LANE_RECOVERY
           : equal(type, "ReplaceMember") ? LANE_REPLACEMENT
           : equal(type, "Backup")        ? LANE_BACKUP
                                          : LANE_ORDINARY;
}

static const struct document *oldest_request(struct pass *p, enum lane lane)
{
    const struct document *request, *oldest = NULL;
    const char *oldest_key = NULL;
    LL_FOREACH(p->tenant->operations, request) {
        if (has_ended(request->text) || is_orphan(p->tenant, request) ||
            request == journalled_request(p) || lane_of(p, request) != lane)
            continue;
        const char *created = field_of(p, request, "metadata", "creationTimestamp");
        const char *key = textf(p->cluster, "%s %s", created ? created : "", request->name);
        if (!oldest || strcmp(key, oldest_key) < 0) {
            oldest = request;
            oldest_key = key;
        }
    }
    return oldest;
}

const struct document *oldest_backup_request(struct pass *p)
{
    return oldest_request(p, LANE_BACKUP);
}

enum verdict accept_request(struct pass *p, const struct document *request)
{
    if (!equal(field_of(p, request, "status", "phase"), "Running"))
        return set_phase(p, request, "Running", "Started",
                         lane_of(p, request) == LANE_BACKUP ? "its Job is being made"
                                                            : "see the cluster's status.operation");
    /* The feed may lag behind an earlier owner that has already seen this request through. */
    const struct answer *fresh;
    TRY(pass_get(p, document_path(p, request), &fresh));
    if (fresh->status != 200 || has_ended(fresh->body))
        return pass_wait(p, "Progressing", "DroverOperation %s has yet to be confirmed",
                         request->name);
    return STEP_DONE;
}

static enum verdict begin_request(struct pass *p, const struct document *request)
{
    const char *type = field_of(p, request, "spec", "type");
    if (!request_procedure(p, type))
        return set_phase(p, request, "Failed", "Unsupported",
                         textf(p->cluster, "%s has no operation %s", p->cluster->engine->title,
                               type ? type : ""));
    /* To restart a database that is unwell is to try to heal it. */
    if (equal(type, "RotateCA") || equal(type, "FinishCARotation") ||
        (equal(type, "Restart") && (!p->health.current || is_healthy(&p->health))))
        TRY(require_permit(p));
    TRY(accept_request(p, request));
    begin_procedure(p, type,
                    json_make("{request: {name: %s, uid: %s, member: %s, component: %s}}",
                              request->name, request->uid, field_of(p, request, "spec", "member"),
                              field_of(p, request, "spec", "component")));
    return require_journalled(p);
}

enum verdict plan_request(struct pass *p)
{
    const struct document *request = oldest_request(p, LANE_ORDINARY);
    return request ? begin_request(p, request) : STEP_DONE;
}

enum verdict plan_recovery(struct pass *p)
{
    const struct document *request = oldest_request(p, LANE_RECOVERY);
    if (!request || in_procedure(p, "RecoverQuorum"))
        return STEP_DONE;
    TRY(require_fresh_health(p));
    if (p->health.availability == AVAILABLE && p->cluster->engine->recover_quorum)
        return set_phase(p, request, "Failed", REASON_REFUSED, "the database has quorum");
    return begin_request(p, request);
}

static const char *why_irreplaceable(struct pass *p, const struct member *m, const char *name)
{
    if (!m)
        return textf(p->cluster, "spec.member: the cluster has no member %s",
                     name ? name : "of that name");
    const struct member_ops *ops = m->component->role->ops;
    if (ops && ops->disks_are_spare && !ops->disks_are_spare(p->cluster))
        return textf(p->cluster, "%s cannot be replaced: its disk has the only copy of its data",
                     m->name);
    if (ops && (ops->evict || ops->replace_adds_first))
        return NULL;
    return textf(p->cluster, "a member of role %s cannot be replaced%s", m->component->role->name,
                 ops ? "" : ": it has no state; restart it");
}

/* It needs no procedure: the record says which request has marked its member, and moves do the
 * rest. */
enum verdict serve_replacement_request(struct pass *p)
{
    const struct document *request = oldest_request(p, LANE_REPLACEMENT);
    if (!request)
        return STEP_DONE;
    const char *name = field_of(p, request, "spec", "member");
    const struct member *m = member_named(p->cluster, name);
    bool is_at_rest = !m || (m->state == MEMBER_ACTIVE && !true_at(m->record, "replace"));
    const json_t *marked = json_at(p->cluster->record, "replacement");
    bool is_marked = equal(string_at(marked, "request"), request->uid);
    const char *refusal = is_marked ? string_at(marked, "refusal") : why_irreplaceable(p, m, name);
    if (refusal)
        return set_phase(p, request, "Failed", REASON_REFUSED, refusal);
    if (is_marked)
        return is_at_rest
                   ? set_phase(p, request, "Succeeded", "Completed", "the member has been replaced")
                   : STEP_DONE;

    TRY(accept_request(p, request));
    if (is_replacing(p->cluster) ||
        !(is_at_rest || (m->state == MEMBER_JOINING && m->component->role->ops->evict)))
        return STEP_DONE; /* its turn comes when that move has ended */
    TRY(require_available(p));
    if (member_is_ready(m) && health_says(&p->health, m, "healthy"))
        TRY(require_healthy(p));
    json_put(p->cluster->record, json_make("{request: %s}", request->uid), "replacement");
    json_put(m->record, m->component->role->ops->replace_adds_first ? NULL : json_true(),
             "requested");
    return begin_replacement(p, m, "a DroverOperation asks for it", false);
}

enum verdict mark_queued_requests(struct pass *p)
{
    const struct document *request;
    LL_FOREACH(p->tenant->operations, request)
        if (!p->paused && !field_of(p, request, "status", "reason"))
            return set_phase(p, request, "Pending", "Queued",
                             "the cluster's status says what it waits for");
    return STEP_DONE;
}
