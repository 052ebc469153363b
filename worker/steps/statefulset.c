#include "worker/model/mistakes.h"
#include "worker/steps/claims.h"
#include "worker/steps/pod_template.h"
#include "worker/steps/steps.h"

/* Claim templates cannot be edited, so the StatefulSet is made anew around its running pods. */
static enum verdict make_way(struct pass *p, const struct wanted *wanted, const struct child *live,
                             json_t *successor)
{
    const struct answer *trial;
    finish_object(p, wanted, successor);
    TRY(pass_try_create(p, KIND_STATEFULSET, successor, &trial));
    if (trial->status == 400 || trial->status == 422)
        return pass_fail(p, REASON_INVALID, "StatefulSet %s: %s", wanted->name,
                         answer_summary(p, trial));
    /* Validation comes before the name is found taken, and before any quota. */
    if (trial->status != 409 && !contains(trial->body, " quota"))
        return pass_wait(p, "APIError", "StatefulSet %s: %s", wanted->name,
                         answer_summary(p, trial));
    return pass_delete(p, live, json_make("{propagationPolicy: Orphan}"));
}

static enum verdict require_claim_names_free(struct pass *p, const struct component *c)
{
    enum verdict worst = STEP_DONE;
    each_member(m, c) {
        enum verdict verdict = require_claim_name_free(p, m);
        worst = MAX(worst, verdict);
    }
    return worst;
}

static json_t *build_statefulset(struct pass *p, const struct wanted *wanted)
{
    const struct component *c = wanted->component;
    const struct child *live = pass_child(p, KIND_STATEFULSET, wanted->name);
    if (!live && require_claim_names_free(p, c) != STEP_DONE)
        return NULL;
    json_auto_t *template = build_pod_template(p, c, NULL);
    json_auto_t *claim = template && c->role->data.name ? build_claim_template(p, c) : NULL;
    if (!template || (c->role->data.name && !claim))
        return NULL;

    const char *claim_hash = string_at(claim, "metadata", "annotations", ANNOTATION_CLAIM);
    json_auto_t *set = json_make(
        "{metadata: {annotations: {" ANNOTATION_TEMPLATE ": %s, " ANNOTATION_CLAIM ": %s}},"
        " spec: {serviceName: %s, replicas: %d, podManagementPolicy: Parallel,"
        "        updateStrategy: {type: OnDelete}, selector: {matchLabels: %p},"
        "        template: %p, volumeClaimTemplates: %p}}",
        string_at(template, "metadata", "annotations", ANNOTATION_TEMPLATE), claim_hash,
        peer_service_name(c), component_pod_count(c), selector_of(c), json_share(template),
        claim ? json_make("[%p]", json_share(claim)) : NULL);
    drop_unknown_fields(p->cluster->spec, set);
    if (live && live->set.claim_hash && claim_hash &&
        live->set.claim_hash != strtoull(claim_hash, NULL, 16)) {
        make_way(p, wanted, live, set);
        return NULL;
    }
    return json_share(set);
}

enum verdict step_statefulset(struct pass *p, const struct component *c)
{
    /* Its pods need what is being created, but the question about its claims does not. */
    if (p->writing) {
        if (!pass_child(p, KIND_STATEFULSET, c->full_name))
            require_claim_names_free(p, c);
        return pass_wait(p, "Progressing", "StatefulSet %s is next", c->full_name);
    }
    return pass_ensure(
        p, &(struct wanted){ KIND_STATEFULSET, c->full_name, c, .build = build_statefulset });
}
