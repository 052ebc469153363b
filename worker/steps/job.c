#include "worker/steps/job.h"

#include "worker/steps/pod_template.h"
#include "worker/steps/steps.h"

#define RETRY_PAUSE (30 * SECONDS)
#define JOB_COMPONENT "job" /* no Service or budget selects it */

static json_t *job_template(struct pass *p, const struct job *job)
{
    static const char *const inherited[] = {
        "nodeSelector",     "tolerations",        "imagePullSecrets", "priorityClassName",
        "runtimeClassName", "serviceAccountName", "schedulerName",    "dnsConfig",
    };
    const json_t *theirs = json_at(job->like->spec, "podTemplate", "spec");
    json_t *template = keep(p->cluster, json_deep_copy(job->pod));
    harden_pod(job->like, template);
    json_t *spec = json_make("{restartPolicy: Never, securityContext: %p}",
                             json_deep_copy(json_at(theirs, "securityContext")));
    for (size_t i = 0; i < ARRAY_LEN(inherited); i++)
        json_put(spec, json_deep_copy(json_at(theirs, inherited[i])), inherited[i]);
    json_put(spec, json_deep_copy(json_at(theirs, "affinity", "nodeAffinity")), "affinity",
             "nodeAffinity");
    each_element(secret, json_at(p->cluster->spec, "imagePullSecrets"))
        if (!json_find(json_at(spec, "imagePullSecrets"), "name", string_at(secret, "name")))
            json_array_append(json_at(spec, "imagePullSecrets"), secret);

    json_t *labels = json_make("{}");
    json_object_update(labels, json_at(p->cluster->spec, "podLabels"));
    json_object_update_new(labels, standard_labels(p->cluster, JOB_COMPONENT));
    json_auto_t *more =
        json_make("{metadata: {labels: %p, annotations: %p}, spec: %p}", labels,
                  json_deep_copy(json_at(p->cluster->spec, "podAnnotations")), spec);
    json_object_update_recursive(template, more);
    return template;
}

static const char *name_prefix(struct pass *p, const char *name)
{
    return textf(p->cluster, "%.54s-", textf(p->cluster, "%s-%s", p->cluster->name, name));
}

static const char *job_name(struct pass *p, const struct job *job, const json_t *template)
{
    uint64_t hash = hash_text(hash_number(json_digest(template), p->scope), p->cluster->uid);
    return textf(p->cluster, "%s%08x", name_prefix(p, job->name), (unsigned)(hash >> 32));
}

static json_t *build_job(struct pass *p, const struct wanted *wanted)
{
    return json_deep_copy(wanted->context);
}

static const struct child *pod_of(const struct pass *p, const struct child *job)
{
    each_child(child, p->tenant)
        if (child->kind == KIND_POD && child->owner == uid_hash(job->uid))
            return child;
    return NULL;
}

/* NULL if the pod or its log is gone. */
static enum verdict read_log(struct pass *p, const struct job *job, const struct child *pod,
                             const char **log)
{
    *log = NULL;
    if (!pod)
        return STEP_DONE;
    const struct answer *answer;
    const char *container =
        string_at(json_array_get(json_at(job->pod, "spec", "containers"), 0), "name");
    TRY(pass_get(p,
                 textf(p->cluster, "%s/log?container=%s&tailLines=200&limitBytes=65536",
                       child_path(p, KIND_POD, pod->name),
                       container ? container : p->cluster->engine->name),
                 &answer));
    *log = answer->status == 200 ? answer->body : NULL;
    return STEP_DONE;
}

static const char *last_line(struct pass *p, const char *log)
{
    size_t end = strlen(log), start;
    while (end && strchr("\r\n ", log[end - 1]))
        end--;
    for (start = end; start && log[start - 1] != '\n';)
        start--;
    return textf(p->cluster, "%.*s", (int)MIN(end - start, 300), log + start);
}

static enum verdict retry(struct pass *p, const struct child *live, const char *why)
{
    pass_wait(p, "JobFailed", "Job %s: %s", live->name, why);
    if (pass_has_come(p, live->job.finished_unix + pass_settling(p, RETRY_PAUSE)))
        pass_delete(p, live, NULL);
    return STEP_WAIT;
}

enum verdict pass_job_again(struct pass *p, const struct job *job, const char *why)
{
    const struct child *live = pass_child(p, KIND_JOB, job_name(p, job, job_template(p, job)));
    return live ? retry(p, live, why) : pass_wait(p, "JobFailed", "%s", why);
}

static enum verdict explain_failure(struct pass *p, const struct job *job, const struct child *live)
{
    const struct child *pod = pod_of(p, live);
    const char *log = NULL, *why = pod && pod->pod.problem ? pod->pod.problem : live->job.failure;
    p->pause = RETRY_PAUSE;
    if (!job->shows_secrets)
        TRY(read_log(p, job, pod, &log));
    return retry(p, live, log && *log ? textf(p->cluster, "%s: %s", why, last_line(p, log)) : why);
}

static enum verdict wait_for_job(struct pass *p, const struct child *live)
{
    const struct child *pod = pod_of(p, live);
    if (!pod)
        TRY(explain_missing_pod(p, live, textf(p->cluster, "the pod of Job %s", live->name)));
    const char *problem = pod && pod->pod.phase == POD_PENDING ? pod->pod.problem : NULL;
    return pass_wait(p, "JobRunning", "Job %s has not finished%s%s", live->name,
                     problem ? ": " : "", problem ? problem : "");
}

enum verdict pass_await_job(struct pass *p, const char *name)
{
    each_child(child, p->tenant)
        if (child->kind == KIND_JOB && child->owner == uid_hash(p->cluster->uid) &&
            starts_with(child->name, name_prefix(p, name)) && !child->job.succeeded &&
            !child->job.failure)
            return wait_for_job(p, child);
    return STEP_DONE;
}

enum verdict pass_job(struct pass *p, const struct job *job, const char **output)
{
    json_t *template = job_template(p, job);
    const char *name = job_name(p, job, template);
    json_auto_t *object =
        json_make("{spec: {backoffLimit: 0, activeDeadlineSeconds: %ld, template: %p}}",
                  job->deadline / SECONDS, json_share(template));
    TRY(pass_ensure(p, &(struct wanted){ KIND_JOB, name, .context = object, .build = build_job }));
    if (output)
        *output = NULL;
    const struct child *live = pass_child(p, KIND_JOB, name);
    if (p->preview || !live)
        return p->preview ? STEP_DONE : STEP_WAIT; /* a quota has refused it, and has said so */
    if (live->job.failure)
        return explain_failure(p, job, live);

    if (!live->job.succeeded)
        return wait_for_job(p, live);
    if (output)
        TRY(read_log(p, job, pod_of(p, live), output));
    return !output || *output ? STEP_DONE : retry(p, live, "its log cannot be read");
}
