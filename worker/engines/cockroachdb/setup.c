/* What a running cluster needs once: `init`, and its licence. */
#include "drover/pki.h"
#include "worker/engines/cockroachdb/cockroachdb.h"
#include "worker/pass/record.h"
#include "worker/steps/steps.h"

#define RETRY_PAUSE (5 * SECONDS)
#define BLANKS " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define LICENSE_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+/=_-"

static enum verdict note_initialised(struct pass *p)
{
    json_put(p->cluster->record, NULL, "facts", "initialising");
    return record_initialised(p);
}

/*
 * A worker may die between `init` and its record. Repeating the call on the same disk is harmless;
 * and should that disk be gone by then, the other nodes are ready, which only `init` makes them.
 */
static enum verdict initialise(struct pass *p)
{
    const struct member *first = component_of(p->cluster, &cockroach_node)->members;
    if (cockroach_contact(p->cluster, NULL))
        return note_initialised(p);
    if (!first || !member_wants_pod(first) || member_is_ready(first))
        return STEP_DONE; /* hibernated, or ready without an address */
    if (!member_is_reachable(first))
        return wait_for_pod(p, first);
    /* The write fails if this worker's view of the record is old. */
    TRY(record_set_fact(p, "initialising", json_string(first->pod->uid)));

    const struct answer *answer;
    TRY(cockroach_init(p, first, &answer));
    if (contains(answer->body, "Cluster successfully initialized") ||
        contains(answer->errors, "cluster has already been initialized"))
        return note_initialised(p);
    p->pause = MAX(p->pause, pass_settling(p, RETRY_PAUSE));
    return pass_wait(p, "Initializing", "cockroach init has not succeeded on %s: %s", first->name,
                     answer_summary(p, answer));
}

enum verdict cockroach_initialise(struct pass *p, const struct component *none)
{
    bool done = p->cluster->initialised;
    pass_condition(p, "Initialized", done, done ? "Initialized" : "NotInitialized",
                   done ? "the database has been initialised"
                        : "cockroach init has yet to succeed");
    return done ? STEP_DONE : initialise(p);
}

/* As people save it: perhaps with a byte order mark and a line end. NULL if it is no key. */
static const char *clean_license(const struct cluster *cluster, const char *text)
{
    text += starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    text += strspn(text, BLANKS);
    size_t length = strspn(text, LICENSE_CHARACTERS);
    bool is_key = length && length <= 4096 && !text[length + strspn(text + length, BLANKS)];
    return is_key ? keep_text(cluster, xstrndup(text, length)) : NULL;
}

static enum verdict install(struct pass *p, const char *secret, const char *key)
{
    const char *text;
    TRY(pass_secret_key(p, secret, key ? key : "license", &text));
    const char *license = clean_license(p->cluster, text);
    if (!license)
        return pass_wait(p, "BadLicense", "Secret %s does not hold a licence key", secret);
    const char *digest = keep_text(p->cluster, pki_sha256_hex(span_of(license)));
    if (equal(json_string_value(record_fact(p->cluster, "license")), digest))
        return STEP_DONE;

    const struct member *m = cockroach_contact(p->cluster, NULL);
    const struct answer *answer;
    if (!m)
        return pass_wait(p, "Unhealthy", "no node is ready to take the licence");
    TRY(cockroach_sql(p, m,
                      textf(p->cluster,
                            "SET CLUSTER SETTING enterprise.license = '%s';\n"
                            "SHOW CLUSTER SETTING enterprise.license;",
                            license),
                      &answer));
    if (!answer->status && contains(answer->body, license))
        return record_set_fact(p, "license", json_string(digest));
    /* Its error may quote the key. */
    p->pause = MAX(p->pause, pass_settling(p, 6 * RETRY_PAUSE));
    return pass_wait(p, "BadLicense", "CockroachDB has not accepted the licence in Secret %s%s%s",
                     secret, answer->failure ? ": " : "", answer->failure ? answer->failure : "");
}

enum verdict cockroach_install_license(struct pass *p, const struct component *none)
{
    const json_t *source = json_at(p->cluster->settings, "license");
    if (!p->cluster->initialised || true_at(p->cluster->spec, "hibernate"))
        return STEP_DONE;
    if (source &&
        install(p, string_at(source, "secretName"), string_at(source, "key")) != STEP_DONE) {
        if (!p->latest.is_passing)
            pass_condition(p, "Licensed", false, p->latest.reason, p->latest.message);
        return p->verdict;
    }
    if (record_fact(p->cluster, "license"))
        pass_condition(p, "Licensed", true, "Installed", "a licence key is installed");
    else
        pass_condition(p, "Licensed", false, "NoLicense",
                       "spec.cockroachdb.license is not set; from 24.3 on, a cluster of several "
                       "nodes without a key is throttled after 7 days");
    return STEP_DONE;
}
