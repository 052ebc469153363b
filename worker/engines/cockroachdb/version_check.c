/* No pod is built for an image until a Job has confirmed that it holds the stated version. */
#include "worker/engines/cockroachdb/cockroachdb.h"

#define CONDITION "VersionChecked"
#define MISMATCH "the image holds "
#define REMEMBERED 4 /* so that going back to an earlier release needs no Job */

static const char *wanted_release(const struct cluster *cluster)
{
    return textf("%s %s", cluster->wanted.text, cluster->wanted.image);
}

bool cockroach_release_is_vetted(const struct cluster *cluster)
{
    return cluster->settings->check_version.is_off ||
           is_listed(cluster->facts->checked, wanted_release(cluster));
}

static struct outcome run_job(struct pass *p, const char **complaint)
{
    static const char script[] = "tag=`\"$0\" version --build-tag` || exit; "
                                 "[ \"$tag\" = \"v$1\" ] || { echo \"" MISMATCH "$tag\"; exit 1; }";
    const struct cluster *cluster = cluster_of(p);
    json_auto_t *pod =
        json_make("{spec: {containers: [{image: %s, command: [/bin/sh, -c, %s, %s, %s]}]}}",
                  cluster->wanted.image, script, COCKROACH_PROGRAM, cluster->wanted.text);
    struct job job = { "version", component_of(cluster, &cockroach_node), pod, 15 * MINUTES,
                       .complaint = complaint };
    return pass_job(p, &job, NULL);
}

static void remember_match(const struct cluster *cluster)
{
    const char *const *older = cluster->facts->checked;
    const char **checked = keep_zeroed(REMEMBERED + 1, sizeof(*checked));
    checked[0] = wanted_release(cluster);
    for (size_t i = 1; i < REMEMBERED && i <= texts_count(older); i++)
        checked[i] = older[i - 1];
    cluster->facts->checked = checked;
}

static struct outcome check(struct pass *p)
{
    const struct cluster *cluster = cluster_of(p);
    struct mismatch *mismatch = &cluster->facts->mismatch;
    if (equal(mismatch->release, wanted_release(cluster)))
        return stalled(REASON_VERSION_MISMATCH, "spec.version: is %s, but %s (%s)",
                       cluster->wanted.text, mismatch->found, cluster->wanted.image);
    const char *complaint = NULL;
    struct outcome outcome = run_job(p, &complaint);
    if (is_done(outcome))
        remember_match(cluster);
    else if (outcome.reason == REASON_JOB_FAILED && starts_with(complaint, MISMATCH))
        *mismatch = (struct mismatch){ wanted_release(cluster), complaint };
    else
        return outcome; /* any other failure may pass, so the Job is run again */
    return record_save(p);
}

/* The first pods come only once status shows the condition, and only of the checked release. */
static struct outcome await_first_deployment(struct pass *p)
{
    const struct cluster *cluster = cluster_of(p);
    const json_t *shown = status_condition(cluster->status, CONDITION);
    bool is_adopted = equal(cluster->release.text, cluster->wanted.text) &&
                      equal(cluster->release.image, cluster->wanted.image);
    if (is_preview(p) || cluster->formed ||
        pass_child(p, KIND_STATEFULSET, component_of(cluster, &cockroach_node)->full_name) ||
        (equal(string_at(shown, "status"), "True") && (is_adopted || cluster->initialised)))
        return DONE;
    return waiting(REASON_PROGRESSING, "recording that the version is checked");
}

struct outcome cockroach_check_version(struct pass *p, const struct component *none)
{
    const struct cluster *cluster = cluster_of(p);
    struct outcome outcome = cockroach_release_is_vetted(cluster) ? DONE : check(p);
    if (!is_done(outcome)) {
        pass_condition(p, CONDITION, false, reason_names[outcome.reason], outcome.message);
        return outcome;
    }
    if (cluster->settings->check_version.is_off)
        pass_condition(p, CONDITION, true, "Skipped", "spec.cockroachdb.checkVersion is false");
    else
        pass_condition(p, CONDITION, true, "Confirmed",
                       textf("%s holds v%s", cluster->wanted.image, cluster->wanted.text));
    return await_first_deployment(p);
}
