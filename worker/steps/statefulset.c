#include "worker/model/mistakes.h"
#include "worker/steps/internal.h"

/* Claim templates cannot be edited, so the StatefulSet is made anew around its running pods. */
static struct outcome make_way(struct pass *p, const struct wanted *wanted,
                               const struct child *live, json_t *successor)
{
    const struct answer *trial;
    finish_object(p, wanted, successor);
    TRY(pass_try_create(p, KIND_STATEFULSET, successor, &trial));
    if (trial->status == 400 || trial->status == 422)
        return stalled(REASON_INVALID_SPEC, "StatefulSet %s: %s", wanted->name,
                       answer_summary(trial));
    /* Validation comes before the name is found taken, and before any quota. */
    if (trial->status != 409 && !contains(trial->body, " quota"))
        return waiting(REASON_API_ERROR, "StatefulSet %s: %s", wanted->name, answer_summary(trial));
    return pass_delete(p, live, json_make("{propagationPolicy: Orphan}"));
}

static struct outcome require_claim_names_free(struct pass *p, const struct component *c)
{
    struct outcome outcome = DONE;
    each_member(m, c)
        outcome = combine(outcome, require_claim_name_free(p, m));
    return outcome;
}

static struct outcome build_statefulset(struct pass *p, const struct wanted *wanted,
                                        json_t **object)
{
    const struct component *c = wanted->component;
    const struct child *live = pass_child(p, KIND_STATEFULSET, wanted->name);
    json_auto_t *template = NULL, *claim = NULL;
    if (!live)
        TRY(require_claim_names_free(p, c));
    TRY(build_pod_template(p, c, NULL, &template));
    if (c->role->data.name)
        TRY(build_claim_template(c, &claim));

    const char *claim_hash = string_at(claim, "metadata", "annotations", ANNOTATION_CLAIM);
    json_auto_t *set = json_make(
        "{metadata: {annotations: {" ANNOTATION_TEMPLATE ": %s, " ANNOTATION_CLAIM ": %s}},"
        " spec: {serviceName: %s, replicas: %d, podManagementPolicy: Parallel,"
        "        updateStrategy: {type: OnDelete}, selector: {matchLabels: %p},"
        "        template: %p, volumeClaimTemplates: %p}}",
        string_at(template, "metadata", "annotations", ANNOTATION_TEMPLATE), claim_hash,
        peer_service_name(c), component_pod_count(c), selector_of(c), json_share(template),
        claim ? json_make("[%p]", json_share(claim)) : NULL);
    if (c->spec->pod_template || c->spec->claim_template || c->spec->resources)
        drop_unknown_fields(c->cluster->spec.newer_fields, set);
    if (live && live->set.claim_hash && claim_hash &&
        live->set.claim_hash != strtoull(claim_hash, NULL, 16))
        return make_way(p, wanted, live, set);
    return give(object, json_share(set));
}

struct outcome step_statefulset(struct pass *p, const struct component *c)
{
    /* Its pods need what is being created, but the question about its claims does not. */
    if (pass_has_written(p)) {
        if (!pass_child(p, KIND_STATEFULSET, c->full_name))
            (void)require_claim_names_free(p, c);
        return waiting(REASON_PROGRESSING, "StatefulSet %s is next", c->full_name);
    }
    return pass_ensure(
        p, &(struct wanted){ KIND_STATEFULSET, c->full_name, c, .build = build_statefulset });
}
