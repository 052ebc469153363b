/* No pod is built for an image until a Job has confirmed that it holds the stated version. */
#include "worker/engines/cockroachdb/cockroachdb.h"

#define CONDITION "VersionChecked"
#define MISMATCH "the image holds "
#define REMEMBERED 4 /* so that going back to an earlier release needs no Job */

static bool is_skipped(const struct cluster *cluster)
{
    return json_is_false(json_at(cluster->settings, "checkVersion"));
}

static const char *wanted_release(const struct cluster *cluster)
{
    return textf("%s %s", cluster->wanted.text, cluster->wanted.image);
}

bool cockroach_release_is_vetted(const struct cluster *cluster)
{
    return is_skipped(cluster) ||
           json_has_string(record_fact(cluster, "checked"), wanted_release(cluster));
}

static struct outcome run_job(struct pass *p)
{
    static const char script[] = "tag=`\"$0\" version --build-tag` || exit; "
                                 "[ \"$tag\" = \"v$1\" ] || { echo \"" MISMATCH "$tag\"; exit 1; }";
    const struct cluster *cluster = cluster_of(p);
    json_auto_t *pod =
        json_make("{spec: {containers: [{image: %s, command: [/bin/sh, -c, %s, %s, %s]}]}}",
                  cluster->wanted.image, script, COCKROACH_PROGRAM, cluster->wanted.text);
    struct job job = { "version", component_of(cluster, &cockroach_node), pod, 15 * MINUTES };
    return pass_job(p, &job, NULL);
}

static struct outcome remember_match(struct pass *p)
{
    json_t *checked = json_make("[%s]", wanted_release(cluster_of(p)));
    each_element(release, record_fact(cluster_of(p), "checked"))
        if (json_array_size(checked) < REMEMBERED)
            json_array_append(checked, release);
    return record_set_fact(p, "checked", checked);
}

static struct outcome check(struct pass *p)
{
    const struct cluster *cluster = cluster_of(p);
    const json_t *mismatch = record_fact(cluster, "mismatch");
    if (equal(string_at(mismatch, "release"), wanted_release(cluster)))
        return stalled(REASON_VERSION_MISMATCH, "spec.version: is %s, but %s (%s)",
                       cluster->wanted.text, string_at(mismatch, "found"), cluster->wanted.image);
    if (run_job(p) == DONE)
        return remember_match(p);
    /* Any other failure may pass, so the Job is run again. */
    if (!equal(p->latest.reason, "JobFailed") || !contains(p->latest.message, MISMATCH))
        return p->verdict;
    return record_set_fact(p, "mismatch",
                           json_make("{release: %s, found: %s}", wanted_release(cluster),
                                     strstr(p->latest.message, MISMATCH)));
}

/* The first pods come only once status shows the condition, and only of the checked release. */
static struct outcome await_first_deployment(struct pass *p)
{
    const struct cluster *cluster = cluster_of(p);
    const json_t *shown = status_condition(p->status, CONDITION);
    bool is_adopted = equal(cluster->release.text, cluster->wanted.text) &&
                      equal(cluster->release.image, cluster->wanted.image);
    if (is_preview(p) || p->formed ||
        pass_child(p, KIND_STATEFULSET, component_of(cluster, &cockroach_node)->full_name) ||
        (equal(string_at(shown, "status"), "True") && (is_adopted || cluster->initialised)))
        return DONE;
    return waiting(REASON_PROGRESSING, "recording that the version is checked");
}

struct outcome cockroach_check_version(struct pass *p, const struct component *none)
{
    const struct cluster *cluster = cluster_of(p);
    if (!cockroach_release_is_vetted(cluster) && check(p) != DONE) {
        pass_condition(p, CONDITION, false, p->latest.reason, p->latest.message);
        return p->verdict;
    }
    if (is_skipped(cluster))
        pass_condition(p, CONDITION, true, "Skipped", "spec.cockroachdb.checkVersion is false");
    else
        pass_condition(p, CONDITION, true, "Confirmed",
                       textf("%s holds v%s", cluster->wanted.image, cluster->wanted.text));
    return await_first_deployment(p);
}
