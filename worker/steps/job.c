#include "worker/steps/job.h"

#include "drover/patch.h"
#include "worker/steps/pod_template.h"
#include "worker/steps/steps.h"

#define RETRY_PAUSE (30 * SECONDS)
#define PROGRESS_PAUSE (3 * SECONDS)
#define JOB_COMPONENT "job" /* no Service or budget selects it */

/* The part of the component's podTemplate that says where a pod may run, and as whom. */
static json_t *inherited_patch(const struct component *c)
{
    static const char *const inherited[] = {
        "nodeSelector",      "tolerations",      "imagePullSecrets",
        "priorityClassName", "runtimeClassName", "serviceAccountName",
        "schedulerName",     "dnsConfig",        "securityContext",
    };
    const json_t *theirs = json_at(c->spec, "podTemplate", "spec");
    json_t *patch = json_make("{spec: {}}");
    for (size_t i = 0; i < ARRAY_LEN(inherited); i++)
        json_put(patch, json_share(json_at(theirs, inherited[i])), "spec", inherited[i]);
    if (json_at(theirs, "affinity", "nodeAffinity"))
        json_put(patch, json_share(json_at(theirs, "affinity", "nodeAffinity")), "spec", "affinity",
                 "nodeAffinity");
    return patch;
}

static json_t *job_template(struct pass *p, const struct job *job)
{
    json_t *base = keep(p->cluster, json_deep_copy(job->pod));
    harden_pod(job->like, base);
    json_auto_t *patch = inherited_patch(job->like);
    json_t *merged = strategic_merge(PATCH_POD_TEMPLATE, base, patch, &(struct error){ 0 });
    json_t *template =
        merged ? keep(p->cluster, merged) : base; /* the component has stalled on it */

    json_t *labels = json_make("{}");
    json_object_update(labels, json_at(p->cluster->spec, "podLabels"));
    json_object_update_new(labels, standard_labels(p->cluster, JOB_COMPONENT));
    json_auto_t *more =
        json_make("{metadata: {labels: %p, annotations: %p}, spec: {restartPolicy: Never}}", labels,
                  json_deep_copy(json_at(p->cluster->spec, "podAnnotations")));
    json_object_update_recursive(template, more);
    return template;
}

static const char *main_container(const json_t *template)
{
    return string_at(json_array_get(json_at(template, "spec", "containers"), 0), "name");
}

static const char *name_prefix(struct pass *p, const char *name)
{
    return textf(p->cluster, "%.54s-", textf(p->cluster, "%s-%s", p->cluster->name, name));
}

static const char *job_name(struct pass *p, const struct job *job, const json_t *template)
{
    uint64_t hash = job->key
                        ? job->key
                        : hash_text(hash_number(json_digest(template), p->scope), p->cluster->uid);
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

/* An injected sidecar keeps a Job from ever ending, so its main container's end counts as well. */
static struct job_facts facts_of(const struct pass *p, const struct child *job)
{
    const struct child *pod = pod_of(p, job);
    if (!pod || !pod->pod.main_has_ended || pod->deleting_since_unix || job->job.succeeded ||
        (job->job.failure && pod->pod.main_has_failed))
        return job->job;
    return (struct job_facts){ !pod->pod.main_has_failed,
                               pod->pod.main_has_failed ? "its container has failed" : NULL,
                               pod->pod.since_unix };
}

static bool has_ended(struct job_facts facts)
{
    return facts.succeeded || facts.failure;
}

/* NULL if the pod or its log is gone. */
static enum verdict read_log(struct pass *p, const struct child *pod, const char *container,
                             int lines, const char **log)
{
    *log = NULL;
    if (!pod)
        return STEP_DONE;
    const struct answer *answer;
    TRY(pass_get(p,
                 textf(p->cluster, "%s/log?container=%s&tailLines=%d&limitBytes=65536",
                       child_path(p, KIND_POD, pod->name), container, lines),
                 &answer));
    *log = answer->status == 200 ? answer->body : NULL;
    return STEP_DONE;
}

static enum verdict read_output(struct pass *p, const struct job *job, const struct child *pod,
                                const char **log)
{
    const char *container = main_container(job->pod);
    return read_log(p, pod, container ? container : p->cluster->engine->name, 200, log);
}

static const char *last_line(struct pass *p, const char *log)
{
    size_t end = strlen(log), start;
    while (end && strchr("\r\n ", log[end - 1]))
        end--;
    for (start = end; start && log[start - 1] != '\n';)
        start--;
    return textf(p->cluster, "%.*s", (int)MIN(end - start, 500), log + start);
}

static enum verdict retry(struct pass *p, const struct child *live, const char *why)
{
    pass_wait(p, "JobFailed", "Job %s: %s", live->name, why);
    if (pass_has_come(p, facts_of(p, live).finished_unix + pass_settling(p, RETRY_PAUSE)))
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
    const char *log = NULL,
               *why = pod && pod->pod.problem ? pod->pod.problem : facts_of(p, live).failure;
    p->pause = RETRY_PAUSE;
    if (!job->shows_secrets)
        TRY(read_output(p, job, pod, &log));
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

static const struct child *job_named(struct pass *p, const char *name, bool ended)
{
    each_child(child, p->tenant)
        if (child->kind == KIND_JOB && child->owner == uid_hash(p->cluster->uid) &&
            starts_with(child->name, name_prefix(p, name)) &&
            ended == has_ended(facts_of(p, child)))
            return child;
    return NULL;
}

enum verdict pass_await_job(struct pass *p, const char *name)
{
    const struct child *live = job_named(p, name, false);
    return live ? wait_for_job(p, live) : STEP_DONE;
}

void pass_remove_ended_job(struct pass *p, const char *name)
{
    const struct child *ended = job_named(p, name, true);
    if (ended && !ended->deleting_since_unix)
        pass_delete(p, ended, NULL);
}

static enum verdict ensure_job(struct pass *p, const struct job *job, const struct child **live)
{
    json_t *template = job->pod ? job_template(p, job) : NULL;
    const char *name = job_name(p, job, template);
    if (template)
        json_put(template, json_string(main_container(template)), "metadata", "annotations",
                 ANNOTATION_MAIN);
    json_auto_t *object =
        json_make("{spec: {backoffLimit: 0, activeDeadlineSeconds: %ld, template: %p}}",
                  job->deadline / SECONDS, json_share(template));
    TRY(pass_ensure(p, &(struct wanted){ KIND_JOB, name, .context = object, .build = build_job }));
    *live = pass_child(p, KIND_JOB, name);
    return STEP_DONE;
}

enum verdict pass_job(struct pass *p, const struct job *job, const char **output)
{
    const struct child *live;
    TRY(ensure_job(p, job, &live));
    if (output)
        *output = NULL;
    if (p->preview || !live)
        return p->preview ? STEP_DONE : STEP_WAIT; /* a quota has refused it, and has said so */
    if (facts_of(p, live).failure)
        return explain_failure(p, job, live);

    if (!facts_of(p, live).succeeded)
        return wait_for_job(p, live);
    if (output)
        TRY(read_output(p, job, pod_of(p, live), output));
    return !output || *output ? STEP_DONE : retry(p, live, "its log cannot be read");
}

bool job_exists(struct pass *p, const struct job *job)
{
    return pass_child(p, KIND_JOB, job_name(p, job, NULL));
}

/* Of its containers but sidecars, in the order that they run. The cache keeps too little. */
static enum verdict read_containers(struct pass *p, const struct child *pod,
                                    const json_t **statuses)
{
    const struct answer *answer;
    *statuses = NULL;
    if (!pod)
        return STEP_DONE;
    TRY(pass_get(p, child_path(p, KIND_POD, pod->name), &answer));
    if (answer->status != 200 && answer->status != 404)
        return pass_wait(p, "APIError", "cannot read pod %s: %s", pod->name,
                         answer_summary(p, answer));
    const json_t *object = answer_json(p, answer);
    const json_t *first = json_at(object, "spec", "initContainers");
    const char *main = string_at(object, "metadata", "annotations", ANNOTATION_MAIN);
    json_t *all = keep(p->cluster, json_array());
    each_element(status, json_at(object, "status", "initContainerStatuses"))
        if (!json_at(json_find(first, "name", string_at(status, "name")), "restartPolicy"))
            json_array_append(all, status);
    each_element(status, json_at(object, "status", "containerStatuses"))
        if (!main || equal(string_at(status, "name"), main))
            json_array_append(all, status);
    *statuses = all;
    return STEP_DONE;
}

static enum verdict wait_with_progress(struct pass *p, const struct child *live)
{
    const struct child *pod = pod_of(p, live);
    const json_t *statuses;
    p->pause = PROGRESS_PAUSE;
    TRY(read_containers(p, pod, &statuses));
    each_element(status, statuses) {
        const char *name = string_at(status, "name"), *log;
        if (!name || !json_at(status, "state", "running"))
            continue;
        TRY(read_log(p, pod, keep_text(p->cluster, url_escape(name)), 1, &log));
        const char *news = log ? last_line(p, log) : "";
        return pass_wait(p, "JobRunning", "Job %s: %s%s%s", live->name, name, *news ? ": " : "",
                         news);
    }
    return wait_for_job(p, live);
}

/* A tool's own error may be followed by hints. */
static const char *last_words(struct pass *p, const char *message)
{
    const char *error = strstr(message, "ERROR: ");
    return last_line(p,
                     error ? textf(p->cluster, "%.*s", (int)strcspn(error, "\n"), error) : message);
}

static const char *describe_failure(struct pass *p, const struct child *live,
                                    const json_t *statuses)
{
    each_element(status, statuses) {
        const json_t *ended = json_at(status, "state", "terminated");
        const char *message = string_at(ended, "message"), *reason = string_at(ended, "reason");
        if (!integer_at(ended, "exitCode"))
            continue;
        if (!is_empty(message) && equal(reason, "Error") && integer_at(ended, "exitCode") < 128)
            return last_words(p, message);
        return textf(p->cluster, "container %s of Job %s ended with code %lld (%s)",
                     string_at(status, "name"), live->name, integer_at(ended, "exitCode"), reason);
    }
    return textf(p->cluster, "Job %s: %s", live->name, facts_of(p, live).failure);
}

enum verdict pass_job_once(struct pass *p, const struct job *job, struct job_outcome *outcome)
{
    const struct child *live;
    TRY(ensure_job(p, job, &live));
    if (!live)
        return STEP_WAIT; /* a quota has refused it, and has said so */
    struct job_facts facts = facts_of(p, live);
    if (!has_ended(facts))
        return job->reports_progress ? wait_with_progress(p, live) : wait_for_job(p, live);

    /* The answers that told of its progress are from before its end. */
    pass_leave(p, STEP_DONE);
    pass_enter(p, p->step, uid_hash(live->uid));
    p->pause = RETRY_PAUSE;
    const json_t *statuses;
    TRY(read_containers(p, pod_of(p, live), &statuses));
    const char *message = string_at(json_array_get(statuses, json_array_size(statuses) - 1),
                                    "state", "terminated", "message");
    *outcome = (struct job_outcome){
        live,
        facts.succeeded ? NULL : describe_failure(p, live, statuses),
        facts.succeeded ? keep(p->cluster, json_parse(span_of(message), NULL)) : NULL,
        facts.finished_unix,
    };
    return STEP_DONE;
}
