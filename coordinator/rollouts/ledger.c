#include "coordinator/rollouts/ledger.h"

#include "drover/encoding.h"
#include "drover/scan.h"

#define DEFAULT_DEADLINE (30 * MINUTES)
#define CACHE_PATIENCE (1 * MINUTES) /* a new leader's cache may lack a cluster that is as new */

static millis duration_at(const json_t *object, const char *key, millis otherwise)
{
    parse_duration(string_at(object, key), &otherwise);
    return otherwise;
}

static millis time_at(const json_t *object, const char *key)
{
    return time_of(string_at(object, key));
}

static json_t *time_value(millis unix_time)
{
    auto_free char *text = format_time(unix_time);
    return json_string(text);
}

static bool is_in(const json_t *object, const char *state)
{
    return equal(string_at(object, "state"), state);
}

static int count_in(const struct ledger *ledger, const char *state)
{
    int count = 0;
    each_field(uid, permit, ledger->permits)
        count += is_in(permit, state);
    return count;
}

static bool is_live_canary(const json_t *permit)
{
    return true_at(permit, "canary") && !is_in(permit, "Failed");
}

static int count_canaries(const struct ledger *ledger)
{
    int count = 0;
    each_field(uid, permit, ledger->permits)
        count += is_live_canary(permit);
    return count;
}

static int limit_of(const struct ledger *ledger)
{
    const json_t *limit = json_at(ledger->spec, "maxConcurrent");
    int64_t count = json_is_string(limit)
                        ? strtol(json_string_value(limit), NULL, 10) % 101 * ledger->selected / 100
                        : json_integer_value(limit);
    return (int)MIN(MAX(count, 1), MOST_PERMITS);
}

struct ledger ledger_open(const struct budget_book *book, const char *name, millis now_unix)
{
    const json_t *rollout = json_at(book->rollouts, name), *stored = json_at(rollout, "status");
    struct ledger ledger = {
        .name = name,
        .fault = string_at(book->faults, name),
        .rollout = rollout,
        .spec = json_at(rollout, "spec"),
        .status = json_is_object(stored) ? json_deep_copy(stored) : json_object(),
        .now_unix = now_unix,
    };
    if (!json_is_object(json_at(ledger.status, "permits")))
        json_put(ledger.status, json_object(), "permits");
    ledger.permits = json_at(ledger.status, "permits");
    ledger.opens_at_unix =
        ledger.fault ? NEVER : windows_open_at(json_at(ledger.spec, "windows"), now_unix);
    return ledger;
}

void ledger_count(struct ledger *ledger, const struct resource *selected)
{
    if (!ledger->selected++)
        ledger->sole_namespace = selected->namespace;
    else if (!equal(ledger->sole_namespace, selected->namespace))
        ledger->sole_namespace = NULL;
}

/* Permits under way ---------------------------------------------------------------------------- */

static bool is_mended(const json_t *status, int64_t generation)
{
    const json_t *disruption = json_at(status, "disruption");
    return !is_in(disruption, "Waiting") && !is_in(disruption, "Started") &&
           integer_at(status, "observedGeneration") == generation &&
           equal(string_at(status_condition(status, "Ready"), "status"), "True");
}

static void count_success(struct ledger *ledger)
{
    json_put(ledger->status, json_integer(integer_at(ledger->status, "succeeded") + 1),
             "succeeded");
}

/* Keeps the times at which the latest canaries of each change were proved. */
static void note_proof(struct ledger *ledger, const char *change)
{
    change = change ? change : "";
    if (!json_is_array(json_at(ledger->status, "proofs", change)))
        json_put(ledger->status, json_array(), "proofs", change);
    json_t *times = json_at(ledger->status, "proofs", change);
    json_array_append_new(times, time_value(ledger->now_unix));
    while ((json_int_t)json_array_size(times) > MAX(integer_at(ledger->spec, "canary", "count"), 0))
        json_array_remove(times, 0);
}

static void mark_failed(json_t *permit, const json_t *status)
{
    const char *why = string_at(status, "waitingFor");
    if (!why && true_at(status, "disruption", "ill"))
        why = string_at(status_condition(status, "Available"), "message");
    auto_free char *message = format("%.200s", why ? why : "it has not stayed healthy");
    make_printable(message);
    if (!is_in(permit, "Failed"))
        json_object_update_new(permit, json_make("{state: Failed, message: %s}", message));
}

static millis deadline_of(const struct ledger *ledger)
{
    return duration_at(ledger->spec, "progressDeadline", DEFAULT_DEADLINE);
}

/* The cluster is done. A canary must stay well too, even one that was given up as failed. */
static bool soak(struct ledger *ledger, json_t *permit, const json_t *status)
{
    const json_t *disruption = json_at(status, "disruption");
    bool is_canary = true_at(permit, "canary"), is_ill = true_at(disruption, "ill");
    millis needed = is_canary ? duration_at(json_at(ledger->spec, "canary"), "soak", 0) : 0;
    millis lasted = MAX(ledger->now_unix - time_at(disruption, "since"), 0);
    if (!is_ill && lasted >= needed) {
        if (is_canary)
            note_proof(ledger, string_at(disruption, "change"));
        if (true_at(permit, "witness"))
            halts_excuse(ledger->permits, string_at(disruption, "change"));
        count_success(ledger);
        return false;
    }
    if (is_canary && is_in(permit, "Permitted"))
        json_put(permit, json_string("Soaking"), "state");
    bool keeps_relapsing =
        ledger->now_unix >= time_at(permit, "since") + 2 * deadline_of(ledger) + 3 * needed;
    if ((is_ill && lasted >= deadline_of(ledger)) || keeps_relapsing)
        mark_failed(permit, status);
    return true;
}

/* Returns whether the permit stays. */
static bool follow(struct ledger *ledger, json_t *permit, const json_t *status, int64_t generation)
{
    const json_t *disruption = json_at(status, "disruption");
    bool is_same = equal(string_at(disruption, "id"), string_at(permit, "request"));
    /* After a further edit, a failure may be that edit's, and says nothing about the change. */
    if (is_same && integer_at(disruption, "generation") == generation)
        json_put(permit, json_share(json_at(disruption, "change")), "change");
    else if (!is_in(permit, "Failed"))
        json_put(permit, NULL, "change");
    if (is_same && is_in(disruption, "Started") &&
        ledger->now_unix >= time_at(disruption, "since") + deadline_of(ledger))
        mark_failed(permit, status);
    if (is_same && (is_in(disruption, "Waiting") || is_in(disruption, "Started")))
        return true;
    /* One whose spec has changed again proves nothing: the change may have been a revert. */
    if (is_same && is_in(disruption, "Done") && integer_at(disruption, "generation") == generation)
        return soak(ledger, permit, status);
    return is_in(permit, "Failed") && !is_mended(status, generation);
}

void ledger_review(struct ledger *ledger, const char *uid, const struct resource *cluster)
{
    json_t *permit = json_at(ledger->permits, uid);
    if (!cluster) {
        if (ledger->now_unix >= time_at(permit, "since") + CACHE_PATIENCE)
            json_object_del(ledger->permits, uid);
        return;
    }
    /* An earlier leader saw a newer state of it than this one has. */
    struct span metadata = scan_at(cluster->text, "metadata");
    if (scan_integer(scan_at(metadata, "resourceVersion")) <
        scan_integer(span_of(string_at(permit, "seenAt"))))
        return;
    json_auto_t *status = json_parse(scan_at(cluster->text, "status"), NULL);
    if (status && !follow(ledger, permit, status, scan_integer(scan_at(metadata, "generation"))))
        json_object_del(ledger->permits, uid);
}

static void forgive_on_request(struct ledger *ledger)
{
    const json_t *token = json_at(ledger->rollout, "metadata", "annotations", ANNOTATION_RESUME);
    if (!token || json_equal(token, json_at(ledger->status, "resumed")))
        return;
    json_put(ledger->status, json_share(token), "resumed");
    json_auto_t *all = json_copy(ledger->permits);
    each_field(uid, permit, all)
        if (is_in(permit, "Failed"))
            json_object_del(ledger->permits, uid);
}

void ledger_judge(struct ledger *ledger)
{
    forgive_on_request(ledger);
    /* A halt of format 1 held every cluster, and needs no witness to go on doing so. */
    if (integer_at(ledger->status, "format") == 1 && true_at(ledger->status, "halted"))
        each_field(uid, permit, ledger->permits)
            json_put(permit, is_in(permit, "Failed") ? json_true() : NULL, "witness");
    /* A failed cluster keeps its place, so nothing could go on once they have all the places. */
    json_int_t bearable =
        MIN(MAX(integer_at(ledger->spec, "haltAfterFailures"), 1), limit_of(ledger));
    ledger->halts = halts_judge(ledger->permits, json_at(ledger->status, "proofs"), (int)bearable);
    json_put(ledger->status, halts_any(&ledger->halts) ? json_true() : NULL, "halted");
}

/* New permits ---------------------------------------------------------------------------------- */

static bool is_held(const struct ledger *ledger, const struct applicant *applicant)
{
    return halts_hold(&ledger->halts, applicant->cluster->namespace, applicant->change,
                      applicant->created);
}

bool ledger_is_open(const struct ledger *ledger, const struct applicant *applicant)
{
    return ledger->opens_at_unix <= ledger->now_unix && !true_at(ledger->spec, "paused") &&
           !is_held(ledger, applicant) && integer_at(ledger->status, "format") <= LEDGER_FORMAT;
}

/* Canaries that ended before a cluster asked may have tried an earlier commit. */
static int canaries_lacking(const struct ledger *ledger, const struct applicant *applicant)
{
    json_int_t lacking = MIN(integer_at(ledger->spec, "canary", "count"), MOST_PERMITS);
    each_element(time, json_at(ledger->status, "proofs", applicant->change))
        lacking -= json_is_string(time) && strcmp(json_string_value(time), applicant->since) >= 0;
    return (int)MAX(lacking, 0);
}

/* No canary takes a failed one's place while others may yet confirm the failure. */
static int canaries_counted(const struct ledger *ledger, const struct applicant *applicant)
{
    int live = count_canaries(ledger), failed = 0;
    each_field(uid, permit, ledger->permits)
        failed += true_at(permit, "canary") && is_in(permit, "Failed") &&
                  equal(string_at(permit, "change"), applicant->change);
    return live ? live + failed : 0;
}

/* For a NULL change: of any. */
static bool has_live_witness(const struct ledger *ledger, const char *change)
{
    each_field(uid, permit, ledger->permits)
        if (true_at(permit, "witness") && !is_in(permit, "Failed") &&
            (!change || equal(string_at(permit, "change"), change)))
            return true;
    return false;
}

bool ledger_has_room(const struct ledger *ledger, const struct applicant *applicant)
{
    int taken =
        count_in(ledger, "Permitted") +
        halts_places_taken(&ledger->halts, applicant->cluster->namespace, applicant->change);
    if (json_at(ledger->permits, applicant->uid) || taken >= limit_of(ledger) ||
        json_object_size(ledger->permits) >= MOST_PERMITS)
        return false;
    if (halts_doubt(&ledger->halts, applicant->change))
        return !has_live_witness(ledger, applicant->change);
    int lacking = canaries_lacking(ledger, applicant);
    return !lacking || canaries_counted(ledger, applicant) < lacking;
}

bool ledger_prefers_others(const struct ledger *ledger, const struct applicant *applicant)
{
    if (!canaries_lacking(ledger, applicant))
        return false;
    each_field(uid, permit, ledger->permits)
        if (is_live_canary(permit) && permit_is_from(permit, applicant->cluster->namespace))
            return true;
    return false;
}

void ledger_defer(struct ledger *ledger, const struct applicant *applicant)
{
    ledger->waiting++;
    ledger->held += is_held(ledger, applicant);
}

bool ledger_has_permit(const struct ledger *ledger, const struct applicant *applicant)
{
    return equal(string_at(ledger->permits, applicant->uid, "request"), applicant->id);
}

void ledger_permit(struct ledger *ledger, const struct applicant *applicant)
{
    const struct resource *cluster = applicant->cluster;
    auto_free char *version = scan_string(scan_at(cluster->text, "metadata", "resourceVersion"));
    bool is_witness = halts_doubt(&ledger->halts, applicant->change);
    json_t *permit = json_make(
        "{cluster: %s/%s, request: %s, change: %s, state: Permitted, canary: %p,"
        " witness: %p, created: %s, since: %p, seenAt: %s}",
        cluster->namespace, cluster->name, applicant->id, applicant->change,
        is_witness || canaries_lacking(ledger, applicant) ? json_true() : NULL,
        is_witness ? json_true() : NULL, applicant->created, time_value(ledger->now_unix), version);
    json_put(ledger->permits, permit, applicant->uid);
}

/* The summary ---------------------------------------------------------------------------------- */

/* A halt of some namespaces is the whole rollout's only when it leaves nothing else to do. */
static bool is_wholly_halted(const struct ledger *ledger)
{
    if (!halts_any(&ledger->halts) || has_live_witness(ledger, NULL))
        return false;
    bool only_held_remain = (ledger->held || halts_any_doubt(&ledger->halts)) &&
                            ledger->held == ledger->waiting &&
                            count_in(ledger, "Failed") == (int)json_object_size(ledger->permits);
    return halts_cross_namespaces(&ledger->halts) || only_held_remain ||
           (ledger->sole_namespace && halts_hold(&ledger->halts, ledger->sole_namespace, "", ""));
}

static json_t *describe_halt(const struct ledger *ledger)
{
    auto_buffer names = { 0 };
    int count = 0;
    each_field(uid, permit, ledger->permits)
        if (json_at(permit, "halts") && count++ < 5)
            buffer_printf(&names, "%s%s", count > 1 ? ", " : "", string_at(permit, "cluster"));
    return json_make("'halted by %s%s%s'", buffer_text(&names), count > 5 ? " and others" : "",
                     is_wholly_halted(ledger) ? ""
                     : has_live_witness(ledger, NULL)
                         ? "; a witness tries the change for the others"
                         : "; other namespaces go on");
}

static json_t *describe(const struct ledger *ledger)
{
    if (ledger->fault)
        return json_make("'invalid, so it holds the clusters that it selects: %s'", ledger->fault);
    if (is_wholly_halted(ledger))
        return describe_halt(ledger);
    if (true_at(ledger->spec, "paused"))
        return json_string("spec.paused is set");
    if (ledger->waiting && ledger->opens_at_unix > ledger->now_unix &&
        ledger->opens_at_unix != NEVER) {
        auto_free char *time = format_time(ledger->opens_at_unix);
        return json_make("the next window opens at %s", time);
    }
    if (halts_any(&ledger->halts))
        return describe_halt(ledger);
    return count_canaries(ledger) ? json_string("the canaries go first") : NULL;
}

json_t *ledger_close(struct ledger *ledger)
{
    json_t *status = ledger->status;
    const json_t *stored = json_at(ledger->rollout, "status");
    if (integer_at(stored, "format") > LEDGER_FORMAT) {
        json_decref(status);
        halts_free(&ledger->halts);
        return json_share(stored);
    }
    int failed = count_in(ledger, "Failed"),
        in_progress = (int)json_object_size(ledger->permits) - failed;
    bool is_busy = ledger->waiting || json_object_size(ledger->permits);
    bool was_busy = integer_at(stored, "waiting") || json_object_size(json_at(stored, "permits"));
    bool is_halted = ledger->fault || is_wholly_halted(ledger);
    /* The leader does not follow the fleet's size for an idle built-in budget. */
    int selected = is_busy || !equal(ledger->name, BUILT_IN_ROLLOUT) ? ledger->selected : 0;
    json_put(status, describe(ledger), "message");
    json_object_update_new(
        status,
        json_make(
            "{format: %d, observedGeneration: %ld, phase: %s, selected: %d, waiting: %d, inProgress: %d,"
            " succeeded: %ld, failed: %d}",
            LEDGER_FORMAT, (long)integer_at(ledger->rollout, "metadata", "generation"),
            is_halted ? "Halted"
            : is_busy ? "Progressing"
                      : "Idle",
            selected, ledger->waiting, in_progress,
            is_busy && !was_busy ? 0 : (long)integer_at(status, "succeeded"), failed));
    halts_free(&ledger->halts);
    if (!ledger->waiting && !in_progress)
        json_put(status, NULL, "proofs");
    if (!json_object_size(ledger->permits))
        json_put(status, NULL, "permits");
    return status;
}
