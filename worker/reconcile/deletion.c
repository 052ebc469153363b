/* `deletionPolicy: Delete`. It works from the raw resource, so that a bad spec cannot block it. */
#include "drover/scan.h"
#include "worker/pass/pass.h"
#include "worker/pass/record.h"
#include "worker/steps/dependent.h"
#include "worker/steps/steps.h"

#define FINALIZER "drover.dev/delete-data"

static bool is_ours(const struct pass *p, const struct child *child)
{
    /* While a StatefulSet is being made anew its pods have no owner, and would keep the claims. */
    if (child->kind == KIND_POD && child->labelled && child->template_hash)
        return true;
    return child->kind == KIND_CLAIM ? child->labelled : child->owner == uid_hash(p->cluster->uid);
}

static enum verdict delete_all(struct pass *p, enum kind kind)
{
    each_child(child, p->tenant)
        if (child->kind == kind && is_ours(p, child) && !child->deleting_since_unix)
            return pass_delete(p, child, NULL);
    return STEP_DONE;
}

/* Whether the data was retained from a namesake, and this cluster could never attach to it. */
static bool is_anothers(const json_t *record, struct span spec)
{
    const char *engine = string_at(record, "engine");
    return engine &&
           (!scan_is(scan_at(spec, "engine"), engine) ||
            scan_is(scan_at(spec, "tls", "mode"), "Disabled") != true_at(record, "tlsDisabled"));
}

static enum verdict delete_data(struct pass *p, struct span spec)
{
    TRY(relabel_strays(p, KIND_SECRET));
    TRY(relabel_strays(p, KIND_POD));
    TRY(relabel_strays(p, KIND_CLAIM));
    const struct child *identity = p->identity = find_identity(p);
    const json_t *record =
        keep(p->cluster, json_parse(span_of(identity_value(p, RECORD_KEY)), NULL));
    TRY(require_known_format(p, record));
    if (is_anothers(record, spec))
        return STEP_DONE;
    TRY(require_latest_spec(p)); /* claims are found by label, and a namesake's have the same */

    /* Workloads first, or they would make their claims anew. */
    TRY(delete_all(p, KIND_STATEFULSET));
    TRY(delete_all(p, KIND_POD));
    TRY(delete_all(p, KIND_CLAIM));
    TRY(delete_dependent_data(p, record));
    return identity && !identity->deleting_since_unix ? pass_delete(p, identity, NULL) : STEP_DONE;
}

enum verdict manage_finalizer(struct pass *p, bool *deleting)
{
    struct span text = span_of(p->tenant->resource->text);
    struct span metadata = scan_at(text, "metadata"), spec = scan_at(text, "spec");
    bool wanted = scan_is(scan_at(spec, "deletionPolicy"), "Delete"), present = false;
    *deleting = scan_at(metadata, "deletionTimestamp").data;

    json_t *others = keep(p->cluster, json_array());
    each_element(name, keep(p->cluster, json_parse(scan_at(metadata, "finalizers"), NULL))) {
        if (equal(json_string_value(name), FINALIZER))
            present = true;
        else
            json_array_append(others, name);
    }

    pass_enter(p, "finalizer", HASH_START);
    /* The admission policy should have refused the deletion, but may not be installed. */
    if (*deleting && present && wanted && span_is(scan_at(spec, "deletionProtection"), "true"))
        return pass_fail(p, "DeletionProtected",
                         "spec.deletionProtection is set, so the data stays; clear it to let the "
                         "deletion go on");
    if (*deleting && present && wanted)
        TRY(pass_leave(p, delete_data(p, spec)));
    if (present == (wanted && !*deleting))
        return STEP_DONE;
    if (!present)
        json_array_append_new(others, json_string(FINALIZER));
    return pass_write_finalizers(p, json_share(others));
}
