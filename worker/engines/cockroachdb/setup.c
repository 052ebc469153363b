/* What a running cluster needs once: `init`, and its licence. */

#include "worker/engines/cockroachdb/cockroachdb.h"

#define RETRY_PAUSE (5 * SECONDS)
#define BLANKS " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define LICENSE_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+/=_-"

static struct outcome note_initialised(struct pass *p)
{
    cluster_of(p)->facts->initialising = NULL;
    return record_initialised(p);
}

/*
 * A worker may die between `init` and its record. Repeating the call on the same disk is harmless;
 * and should that disk be gone by then, the other nodes are ready, which only `init` makes them.
 */
static struct outcome initialise(struct pass *p)
{
    const struct member *first = component_of(cluster_of(p), &cockroach_node)->members;
    if (cockroach_contact(cluster_of(p), NULL))
        return note_initialised(p);
    if (!first || !member_wants_pod(first) || member_is_ready(first))
        return DONE; /* hibernated, or ready without an address */
    if (!member_is_reachable(first))
        return wait_for_pod(p, first);
    /* The write fails if this worker's view of the record is old. */
    cluster_of(p)->facts->initialising = first->pod->uid;
    TRY(record_save(p));

    const struct answer *answer;
    TRY(cockroach_init(p, first, &answer));
    if (contains(answer->body, "Cluster successfully initialized") ||
        contains(answer->errors, "cluster has already been initialized"))
        return note_initialised(p);
    pass_pause(p, pass_settling(p, RETRY_PAUSE));
    return waiting(REASON_INITIALIZING, "cockroach init has not succeeded on %s: %s", first->name,
                   answer_summary(answer));
}

struct outcome cockroach_initialise(struct pass *p, const struct component *none)
{
    bool done = cluster_of(p)->initialised;
    pass_condition(p, "Initialized", done, done ? "Initialized" : "NotInitialized",
                   done ? "the database has been initialised"
                        : "cockroach init has yet to succeed");
    return done ? DONE : initialise(p);
}

/* As people save it: perhaps with a byte order mark and a line end. NULL if it is no key. */
static const char *clean_license(const char *text)
{
    text += starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    text += strspn(text, BLANKS);
    size_t length = strspn(text, LICENSE_CHARACTERS);
    bool is_key = length && length <= 4096 && !text[length + strspn(text + length, BLANKS)];
    return is_key ? keep_text(xstrndup(text, length)) : NULL;
}

static struct outcome install(struct pass *p, const struct license *source)
{
    const char *secret = source->secret_name, *text;
    TRY(pass_secret_key(p, secret, source->key ? source->key : "license", &text));
    const char *license = clean_license(text);
    if (!license)
        return waiting(REASON_BAD_LICENSE, "Secret %s does not hold a licence key", secret);
    const char *digest = keep_text(pki_sha256_hex(span_of(license)));
    if (equal(cluster_of(p)->facts->license, digest))
        return DONE;

    const struct member *m = cockroach_contact(cluster_of(p), NULL);
    const struct answer *answer;
    if (!m)
        return waiting(REASON_UNHEALTHY, "no node is ready to take the licence");
    TRY(cockroach_sql(p, m,
                      textf("SET CLUSTER SETTING enterprise.license = '%s';\n"
                            "SHOW CLUSTER SETTING enterprise.license;",
                            license),
                      &answer));
    if (!answer->status && contains(answer->body, license)) {
        cluster_of(p)->facts->license = digest;
        return record_save(p);
    }
    /* Its error may quote the key. */
    pass_pause(p, pass_settling(p, 6 * RETRY_PAUSE));
    return waiting(REASON_BAD_LICENSE, "CockroachDB has not accepted the licence in Secret %s%s%s",
                   secret, answer->failure ? ": " : "", answer->failure ? answer->failure : "");
}

struct outcome cockroach_install_license(struct pass *p, const struct component *none)
{
    const struct cluster *cluster = cluster_of(p);
    if (!cluster->initialised || cluster->spec.hibernate)
        return DONE;
    const struct license *source = cluster->settings->license;
    struct outcome outcome = source ? install(p, source) : DONE;
    if (is_passing(outcome))
        return outcome;
    if (!is_done(outcome))
        pass_condition(p, "Licensed", false, reason_names[outcome.reason], outcome.message);
    else if (cluster->facts->license)
        pass_condition(p, "Licensed", true, "Installed", "a licence key is installed");
    else
        pass_condition(p, "Licensed", false, "NoLicense",
                       "spec.cockroachdb.license is not set; from 24.3 on, a cluster of several "
                       "nodes without a key is throttled after 7 days");
    return outcome;
}
