#include "worker/steps/claims.h"

#include <inttypes.h>

#include "drover/patch.h"
#include "drover/scan.h"

const json_t *wanted_claim_size(const struct component *c)
{
    const json_t *size =
        json_at(c->spec, "claimTemplate", "spec", "resources", "requests", "storage");
    if (!size)
        size = json_at(c->spec, "storage", "size");
    return size ? size : keep(c->cluster, json_string(c->role->data.size));
}

double quantity_of(const json_t *size)
{
    double bytes = json_number_value(size);
    parse_quantity(json_string_value(size), &bytes);
    return bytes;
}

json_t *build_claim_template(struct pass *p, const struct component *c)
{
    json_auto_t *base =
        json_make("{metadata: {}, spec: {accessModes: [ReadWriteOnce], storageClassName: %s}}",
                  string_at(c->spec, "storage", "className"));
    const json_t *override = json_at(c->spec, "claimTemplate");
    struct error error;
    json_t *claim =
        override ? strategic_merge(PATCH_CLAIM_TEMPLATE, base, override, &error) : json_share(base);
    if (!claim) {
        pass_fail(p, REASON_INVALID, "spec.components.%s.claimTemplate.%s", c->name, error.text);
        return NULL;
    }
    /* An override cannot take a claim out of our sight, or resize it behind Operate's back. */
    json_auto_t *fixed = json_make(
        "{metadata: {name: %s, labels: %p}, spec: {resources: {requests: {storage: %p}}}}",
        c->role->data.name, standard_labels(p->cluster, c->name),
        json_share(json_at(c->record, "storage")));
    json_object_update_recursive(claim, fixed);
    json_put(claim, NULL, "metadata", "ownerReferences");
    json_put(claim, json_string(textf(p->cluster, "%016" PRIx64, json_digest(claim))), "metadata",
             "annotations", ANNOTATION_CLAIM);
    return claim;
}

static json_t *build_claim(struct pass *p, const struct wanted *wanted)
{
    json_t *claim = build_claim_template(p, wanted->component);
    json_put(claim, json_string(wanted->name), "metadata", "name");
    return claim;
}

enum verdict ensure_claim(struct pass *p, const struct member *m)
{
    return pass_ensure(
        p, &(struct wanted){ KIND_CLAIM, claim_name(m), m->component, m, .build = build_claim });
}

enum verdict require_claim_name_free(struct pass *p, const struct member *m)
{
    if (p->preview || m->claim || !m->component->role->data.name)
        return STEP_DONE;
    const struct answer *answer;
    TRY(pass_get(p, child_path(p, KIND_CLAIM, claim_name(m)), &answer));
    struct span owner = scan_at(span_of(answer->body), "metadata", "labels", LABEL_CLUSTER);
    if (answer->status == 404 || scan_is(owner, p->cluster->name))
        return STEP_DONE;
    if (answer->status != 200)
        return pass_wait(p, "APIError", "cannot read claim %s: %s", claim_name(m),
                         answer_summary(p, answer));
    return pass_fail(p, "NameConflict",
                     "PersistentVolumeClaim %s exists and is not this cluster's; "
                     "remove it, or give the cluster another name",
                     claim_name(m));
}
