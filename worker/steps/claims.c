#include "worker/steps/internal.h"

#include <inttypes.h>

#include "drover/patch.h"
#include "drover/scan.h"

struct outcome build_claim_template(const struct component *c, json_t **claim)
{
    json_auto_t *base =
        json_make("{metadata: {}, spec: {accessModes: [ReadWriteOnce], storageClassName: %s}}",
                  c->spec->storage.class_name);
    const json_t *override = c->spec->claim_template;
    struct error error;
    *claim =
        override ? strategic_merge(PATCH_CLAIM_TEMPLATE, base, override, &error) : json_share(base);
    if (!*claim)
        return stalled(REASON_INVALID_SPEC, "spec.components.%s.claimTemplate.%s", c->name,
                       error.text);
    /* An override cannot take a claim out of our sight, or resize it behind Operate's back. */
    json_auto_t *fixed = json_make(
        "{metadata: {name: %s, labels: %p}, spec: {resources: {requests: {storage: %p}}}}",
        c->role->data.name, standard_labels(c->cluster, c->name), json_share(c->record->storage));
    json_object_update_recursive(*claim, fixed);
    json_put(*claim, NULL, "metadata", "ownerReferences");
    json_put(*claim, json_string(textf("%016" PRIx64, json_digest(*claim))), "metadata",
             "annotations", ANNOTATION_CLAIM);
    return DONE;
}

static struct outcome build_claim(struct pass *p, const struct wanted *wanted, json_t **claim)
{
    TRY(build_claim_template(wanted->component, claim));
    json_put(*claim, json_string(wanted->name), "metadata", "name");
    return DONE;
}

struct outcome ensure_claim(struct pass *p, const struct member *m)
{
    return pass_ensure(
        p, &(struct wanted){ KIND_CLAIM, claim_name(m), m->component, m, .build = build_claim });
}

struct outcome require_claim_name_free(struct pass *p, const struct member *m)
{
    if (is_preview(p) || m->claim || !m->component->role->data.name)
        return DONE;
    struct span claim;
    TRY(pass_read(p, child_path(p, KIND_CLAIM, claim_name(m)), textf("claim %s", claim_name(m)),
                  &claim));
    if (!claim.data ||
        scan_is(scan_at(claim, "metadata", "labels", LABEL_CLUSTER), cluster_of(p)->name))
        return DONE;
    return stalled(REASON_NAME_CONFLICT,
                   "PersistentVolumeClaim %s exists and is not this cluster's; "
                   "remove it, or give the cluster another name",
                   claim_name(m));
}
