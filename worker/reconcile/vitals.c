/*
 * Vitals come from the stored status, not from the pass's own findings. So they agree with kubectl,
 * do not flicker while requests are out, and keep their times when the shard moves.
 */
#include "worker/reconcile/vitals.h"

#include <stdio.h>

#include "drover/pki.h"
#include "drover/scan.h"

#define EARLIEST_WARNING (30 * DAYS)

const char *const trouble_names[TROUBLE_COUNT] = {
    [TROUBLE_UNAVAILABLE] = "Unavailable",
    [TROUBLE_DEGRADED] = "Degraded",
    [TROUBLE_UNREACHABLE] = "Unreachable",
    [TROUBLE_STALLED] = "Stalled",
    [TROUBLE_NOT_READY] = "NotReady",
    [TROUBLE_CERTIFICATE_EXPIRING] = "CertificateExpiring",
    [TROUBLE_CERTIFICATE_EXPIRED] = "CertificateExpired",
    [TROUBLE_BACKUP_OVERDUE] = "BackupOverdue",
    [TROUBLE_BACKUP_FAILED] = "BackupFailed",
};

const struct vitals *tenant_vitals(const struct tenant *tenant)
{
    return &tenant->vitals;
}

/* Certificates --------------------------------------------------------------------------------- */

static millis earlier(millis a, millis b)
{
    return a && b ? MIN(a, b) : a + b;
}

/* Lifetimes range from seconds to years, so the warning comes with a tenth of the life left. */
static void note_expiry(struct expiry *expiry, millis at_unix, millis life)
{
    millis notice = MIN(MAX(life, 0) / 10, EARLIEST_WARNING);
    expiry->at_unix = earlier(expiry->at_unix, at_unix);
    expiry->warn_at_unix = earlier(expiry->warn_at_unix, at_unix - notice);
}

static void note_validity(struct expiry *expiry, struct validity validity)
{
    if (validity.until_unix)
        note_expiry(expiry, validity.until_unix, validity.until_unix - validity.from_unix);
}

void vitals_forget_provided(struct pass *p)
{
    struct expiry *expiries = p->tenant->vitals.expiries;
    expiries[EXPIRY_PROVIDED] = expiries[EXPIRY_PROVIDED_CA] = (struct expiry){ 0 };
}

void vitals_note_provided(struct pass *p, const char *certificate, const char *ca_bundle)
{
    struct expiry *expiries = p->tenant->vitals.expiries;
    note_validity(&expiries[EXPIRY_PROVIDED], pki_validity(certificate));
    note_validity(&expiries[EXPIRY_PROVIDED_CA], pki_longest_validity(ca_bundle));
}

/* Needs no spec: a cluster whose spec is refused gets no renewals, and must not go unnoticed. */
static void read_generated(struct pass *p, struct expiry *expiries)
{
    expiries[EXPIRY_GENERATED] = expiries[EXPIRY_GENERATED_CA] = (struct expiry){ 0 };
    each_child(child, p->tenant) {
        if (!child_renewal_date(child) || pass_child(p, KIND_SECRET, child->name) != child)
            continue;
        const char *certificate = child_secret_value(child, "tls.crt");
        const char *signer_first = child_secret_value(child, "ca.crt");
        /* Its dates overstate a short life, being backdated. Renewal is due with a third left. */
        millis end = pki_validity(certificate).until_unix;
        if (end)
            note_expiry(&expiries[EXPIRY_GENERATED], end, 3 * (end - child_renewal_date(child)));
        note_validity(&expiries[EXPIRY_GENERATED_CA], pki_validity(signer_first));
    }
}

static void judge_certificates(struct pass *p, struct vitals *vitals)
{
    if (p->is_attached && p->cluster->tls != TLS_PROVIDED)
        vitals_forget_provided(p);
    /* Parsing certificates is dear, and after a write comes another pass. */
    if (vitals->expiries_stamp != p->stamp && !p->writing) {
        read_generated(p, vitals->expiries);
        vitals->expiries_stamp = p->stamp;
    }
    struct expiry first = { 0 };
    for (int kind = 0; kind < EXPIRY_COUNT; kind++) {
        first.warn_at_unix = earlier(first.warn_at_unix, vitals->expiries[kind].warn_at_unix);
        first.at_unix = earlier(first.at_unix, vitals->expiries[kind].at_unix);
    }
    vitals->trouble_since_unix[TROUBLE_CERTIFICATE_EXPIRING] = first.warn_at_unix;
    vitals->trouble_since_unix[TROUBLE_CERTIFICATE_EXPIRED] = first.at_unix;
}

/* Status --------------------------------------------------------------------------------------- */

/* Since when the condition has had that status; 0 if it has another. */
static millis held_since(const struct pass *p, const char *type, const char *status)
{
    const json_t *condition = status_condition(p->status, type);
    millis since = 0;
    if (equal(string_at(condition, "status"), status))
        parse_time(string_at(condition, "lastTransitionTime"), &since);
    return since;
}

static void judge_health(const struct pass *p, struct span spec, millis *since)
{
    since[TROUBLE_UNAVAILABLE] = since[TROUBLE_UNREACHABLE] = since[TROUBLE_DEGRADED] = 0;
    bool should_serve = true_at(p->status, "formed") &&
                        !span_is(scan_at(spec, "hibernate"), "true") &&
                        !equal(string_at(p->status, "phase"), "Hibernated");
    if (!should_serve)
        return;

    /* `Available` also counts the time asleep. Waking up makes `Ready` false. */
    millis awake_since = held_since(p, "Ready", "False");
    millis down = held_since(p, "Available", "False");
    millis unknown = held_since(p, "Available", "Unknown");
    since[TROUBLE_UNAVAILABLE] = down ? MAX(down, awake_since) : 0;
    since[TROUBLE_UNREACHABLE] = unknown ? MAX(unknown, awake_since) : 0;
    parse_time(string_at(p->status, "degradedSince"), &since[TROUBLE_DEGRADED]);
}

static void judge_progress(const struct pass *p, struct span metadata, millis *since)
{
    since[TROUBLE_STALLED] = held_since(p, "Stalled", "True");
    since[TROUBLE_NOT_READY] = held_since(p, "Reconciling", "True");
    /* The wait for a permit may rightly last for days, and does not count. */
    millis started = 0;
    if (equal(string_at(p->status, "disruption", "state"), "Started"))
        parse_time(string_at(p->status, "disruption", "since"), &started);
    if (equal(string_at(status_condition(p->status, "Ready"), "reason"), REASON_PERMIT))
        since[TROUBLE_NOT_READY] = 0;
    else if (since[TROUBLE_NOT_READY])
        since[TROUBLE_NOT_READY] = MAX(since[TROUBLE_NOT_READY], started);
    if (status_condition(p->status, "Ready"))
        return;
    auto_free char *created = scan_string(scan_at(metadata, "creationTimestamp"));
    parse_time(created, &since[TROUBLE_NOT_READY]); /* its status may be impossible to write */
}

static millis time_of(const char *text)
{
    millis time = 0;
    parse_time(text, &time);
    return time;
}

static void judge_backups(const struct pass *p, struct span spec, struct vitals *vitals)
{
    const json_t *backup = scan_into(spec, "backup").data ? json_at(p->status, "backup") : NULL;
    vitals->backed_up_unix = time_of(string_at(backup, "lastSuccess", "startTime"));
    vitals->trouble_since_unix[TROUBLE_BACKUP_OVERDUE] = time_of(string_at(backup, "overdueTime"));
    vitals->trouble_since_unix[TROUBLE_BACKUP_FAILED] =
        time_of(string_at(backup, "lastFailure", "time"));
}

static const char *engine_name(const struct pass *p, struct span spec)
{
    if (p->cluster->engine)
        return p->cluster->engine->name;
    for (const struct engine *const *engine = engines; *engine; engine++)
        if (scan_is(scan_at(spec, "engine"), (*engine)->name))
            return (*engine)->name;
    return "unknown";
}

static void copy_label(char *label, size_t size, const char *text, const char *otherwise)
{
    snprintf(label, size, "%s", text ? text : otherwise);
}

void take_vitals(struct pass *p)
{
    struct vitals *vitals = &p->tenant->vitals;
    struct span text = span_of(p->tenant->resource->text), spec = scan_at(text, "spec");
    const json_t *ready = status_condition(p->status, "Ready");
    bool is_ready = equal(string_at(ready, "status"), "True");

    vitals->engine = engine_name(p, spec);
    copy_label(vitals->phase, sizeof(vitals->phase), string_at(p->status, "phase"), "Creating");
    copy_label(vitals->reason, sizeof(vitals->reason), is_ready ? "" : string_at(ready, "reason"),
               "Progressing");
    copy_label(vitals->version, sizeof(vitals->version), string_at(p->status, "version"), "");
    judge_health(p, spec, vitals->trouble_since_unix);
    judge_progress(p, scan_at(text, "metadata"), vitals->trouble_since_unix);
    judge_backups(p, spec, vitals);
    judge_certificates(p, vitals);
}
