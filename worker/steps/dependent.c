#include "worker/steps/dependent.h"

#include "drover/scan.h"

#define SUFFIX "-names"
#define LONGEST_NAME 45 /* with "-member", all that a StatefulSet's name may have */

const char *dependent_name(const struct cluster *owner)
{
    if (strlen(owner->name) + strlen(SUFFIX) <= LONGEST_NAME)
        return textf(owner, "%s" SUFFIX, owner->name);
    unsigned hash = (unsigned)hash_text(HASH_START, owner->name);
    return textf(owner, "%.*s-%08x" SUFFIX, LONGEST_NAME - (int)strlen("-12345678" SUFFIX),
                 owner->name, hash);
}

/* Wanting -------------------------------------------------------------------------------------- */

static void copy_keys(json_t *to, const json_t *from, const char *const *keys)
{
    for (; *keys; keys++)
        json_put(to, json_deep_copy(json_at(from, *keys)), *keys);
}

static json_t *component_like(const struct component *user, const json_t *given)
{
    static const char *const scheduling[] = {
        "nodeSelector",    "tolerations", "imagePullSecrets", "priorityClassName",
        "schedulerName",   "dnsConfig",   "runtimeClassName", "serviceAccountName",
        "securityContext", NULL,
    };
    const json_t *theirs = json_at(user->spec, "podTemplate", "spec");
    json_auto_t *pod = json_object();
    copy_keys(pod, theirs, scheduling);
    const json_t *nodes = json_at(theirs, "affinity", "nodeAffinity");
    if (nodes)
        json_put(pod, json_deep_copy(nodes), "affinity", "nodeAffinity");
    each_field(key, value, json_at(given, "podTemplate", "spec"))
        json_object_del(pod, key); /* two node selectors would add up */
    const char *class = string_at(user->spec, "claimTemplate", "spec", "storageClassName");
    class = class ? class : string_at(user->spec, "storage", "className");

    json_t *component = json_make(
        "{storage: %p, podTemplate: %p}", class ? json_make("{className: %s}", class) : NULL,
        json_object_size(pod) ? json_make("{spec: %p}", json_share(pod)) : NULL);
    json_auto_t *own = json_deep_copy(given);
    json_object_update_recursive(component, own);
    json_put(component, json_string(user->cluster->name), "claimTemplate", "metadata", "labels",
             LABEL_OWNER);
    return component;
}

static bool has_stopped(const struct component *c)
{
    each_member(m, c)
        if (m->pod)
            return false;
    return c->stopped;
}

static void inherit(json_t *spec, const struct component *user)
{
    static const char *const shared[] = {
        "imagePullSecrets", "placement",  "replaceAfter",  "podLabels", "podAnnotations",
        "paused",           "podMonitor", "networkPolicy", NULL,
    };
    const struct cluster *owner = user->cluster;
    copy_keys(spec, owner->spec, shared);
    if (true_at(spec, "networkPolicy", "enabled"))
        json_put(spec,
                 json_make("[{podSelector: {matchLabels: {" LABEL_CLUSTER ": %s}}}]", owner->name),
                 "networkPolicy", "clients");
    const char *lifetime = string_at(owner->spec, "tls", "lifetime");
    json_put(spec, lifetime ? json_make("{lifetime: %s}", lifetime) : NULL, "tls");
    if (true_at(owner->spec, "hibernate") && has_stopped(user))
        json_put(spec, json_true(), "hibernate");
}

/* A DroverRollout that selects the owner must select it too. No ApplySet may prune it. */
static json_t *inherited_labels(const struct pass *p)
{
    struct span text = span_of(p->tenant->resource ? p->tenant->resource->text : NULL);
    json_t *labels = json_parse(scan_at(text, "metadata", "labels"), NULL);
    json_object_del(labels, "applyset.kubernetes.io/part-of");
    return labels;
}

static json_t *build(struct pass *p, const struct wanted *wanted)
{
    return json_deep_copy(wanted->context);
}

enum verdict ensure_dependent(struct pass *p, json_t *spec, const char *role,
                              const struct component *user, const char *note)
{
    const char *name = dependent_name(p->cluster);
    json_auto_t *object =
        json_make("{metadata: {labels: %p}, spec: %p}", inherited_labels(p), spec);
    if (note)
        json_put(object, json_string(note), "metadata", "annotations", ANNOTATION_NOTE);
    if (p->environment->missing_kinds & 1U << KIND_DEPENDENT)
        return pass_fail(p, "Forbidden",
                         "DroverCluster %s: the worker may not list and watch droverclusters; "
                         "grant that to the worker's role",
                         name);
    inherit(spec, user);
    json_put(spec, component_like(user, json_at(spec, "components", role)), "components", role);

    /* Passing a pause on is the one write that a pause allows. */
    const struct child *live = pass_child(p, KIND_DEPENDENT, name);
    bool was_paused = p->paused;
    p->paused &= !live || live->dependent.paused;
    /* It also depends on pods and labels, which the stamp does not follow. */
    uint64_t stamp = p->stamp;
    p->stamp = hash_number(stamp, json_digest(object));
    enum verdict verdict =
        pass_ensure(p, &(struct wanted){ KIND_DEPENDENT, name, .context = object, .build = build });
    p->stamp = stamp;
    p->paused = was_paused;
    return verdict;
}

/* Following ------------------------------------------------------------------------------------ */

/* A restart that a rollout governs must not make the owner look ill to that same rollout. */
static bool is_left_to_rollout(const struct pass *p, const struct dependent_facts *facts)
{
    return equal(facts->reason, REASON_PERMIT) ||
           (facts->updating && !facts->stalled && equal(string_at(p->disruption, "state"), "Done"));
}

enum verdict await_dependent(struct pass *p)
{
    const char *name = dependent_name(p->cluster);
    const struct child *live = pass_child(p, KIND_DEPENDENT, name);
    if (p->preview)
        return STEP_DONE;
    if (!live)
        return pass_wait(p, "Progressing", "DroverCluster %s does not exist yet", name);
    const struct dependent_facts *facts = &live->dependent;
    if (facts->ready || is_left_to_rollout(p, facts))
        return STEP_DONE;
    /* The reason outlives the child's facts, which a write of this pass may replace. */
    const char *reason = textf(p->cluster, "%s", facts->reason ? facts->reason : "Progressing");
    return (facts->stalled ? pass_fail : pass_wait)(
        p, reason, "DroverCluster %s: %s", name,
        facts->message ? facts->message : "it has yet to take up its spec");
}

void note_outage(struct pass *p, const char *cause)
{
    p->health.outage = cause;
    if (p->health.availability != AVAILABILITY_UNKNOWN)
        return;
    p->health.availability = UNAVAILABLE;
    p->health.problem = cause;
}

void share_dependent_health(struct pass *p)
{
    const char *name = dependent_name(p->cluster);
    const struct child *live = pass_child(p, KIND_DEPENDENT, name);
    if (!live || !live->dependent.ailment)
        return;
    const char *text = textf(p->cluster, "DroverCluster %s: %s", name, live->dependent.ailment);
    if (live->dependent.unavailable)
        note_outage(p, text);
    else if (!p->health.warning)
        p->health.warning = text; /* the owner's restarts take nothing from it */
}

/* Deleting -------------------------------------------------------------------------------------
 *
 * The dependent's own children are not in this cluster's cache, so all is read from the server.
 */

static enum verdict fetch(struct pass *p, const char *path, struct span *text)
{
    const struct answer *answer;
    TRY(pass_get(p, path, &answer));
    if (answer->status != 200 && answer->status != 404)
        return pass_wait(p, "APIError", "cannot read what DroverCluster %s has left: %s",
                         dependent_name(p->cluster), answer_summary(p, answer));
    *text = span_of(answer->status == 200 ? answer->body : NULL);
    return STEP_DONE;
}

static bool is_being_deleted(struct span object)
{
    return scan_at(object, "metadata", "deletionTimestamp").data;
}

static enum verdict delete_fetched(struct pass *p, enum kind kind, struct span object)
{
    struct child *child = child_read(kind, object, p->cluster->name, 0);
    enum verdict verdict = child ? pass_delete(p, child, NULL) : STEP_DONE;
    child_free(child);
    if (p->writing && p->round)
        tenant_drop_round(p->tenant, TAKE(p->round)); /* what it has read is out of date now */
    return verdict;
}

enum verdict delete_dependent_data(struct pass *p, const json_t *record)
{
    const char *owner = p->cluster->name, *name = dependent_name(p->cluster);
    if (!true_at(record, "facts", DEPENDENT_FACT))
        return STEP_DONE;
    struct span resource = { 0 }, claims = { 0 }, identity = { 0 }, rest, claim;
    TRY(fetch(p, child_path(p, KIND_DEPENDENT, name), &resource));
    if (resource.length && !scan_is(scan_at(resource, "metadata", "labels", LABEL_CLUSTER), owner))
        return STEP_DONE; /* someone else's cluster has that name */
    if (is_being_deleted(resource))
        return pass_wait(p, "Terminating", "DroverCluster %s is being deleted", name);
    if (resource.length)
        return delete_fetched(p, KIND_DEPENDENT, resource);

    TRY(fetch(p,
              textf(p->cluster, "%s?labelSelector=" LABEL_CLUSTER "%%3D%s",
                    child_path(p, KIND_CLAIM, NULL), name),
              &claims));
    for (rest = scan_at(claims, "items"); scan_next_element(&rest, &claim);)
        if (!scan_is(scan_at(claim, "metadata", "labels", LABEL_OWNER), owner))
            return STEP_DONE; /* retained from someone else's cluster of that name */
    for (rest = scan_at(claims, "items"); scan_next_element(&rest, &claim);)
        if (!is_being_deleted(claim))
            return delete_fetched(p, KIND_CLAIM, claim);

    TRY(fetch(p, child_path(p, KIND_SECRET, textf(p->cluster, "%s" IDENTITY_SUFFIX, name)),
              &identity));
    bool is_its_own = scan_is(scan_at(identity, "metadata", "labels", LABEL_CLUSTER), name);
    return is_its_own && !is_being_deleted(identity) ? delete_fetched(p, KIND_SECRET, identity)
                                                     : STEP_DONE;
}
