/* From a cluster's blocker to its likely cure. */
#include "cli/status/views.h"
#include "drover/encoding.h"

static const struct cause unseen = {
    .topic = "a worker to see the spec",
    .cure = "If this lasts, see whether the fleet runs: drover fleet",
};

static const struct cause degraded = {
    .topic = "a degraded database to recover",
    .cure = "If this lasts, mend the member that is named, or replace it: drover replace.",
};

static const struct cause unreachable = {
    .topic = "a way to ask the database",
    .cure = "Let the workers reach its pods; look for a NetworkPolicy that leaves them out.",
};

#define NAME_A_CLASS                                                                               \
    "Create the storage class, or name one of `kubectl get storageclass` in "                      \
    "spec.components.<name>.storage.className."

/* The first row that fits is taken. */
static const struct cause causes[] = {
    { NULL, "cannot pull image", "an image that can be pulled",
      "Correct spec.image or spec.version, or add the registry's Secret to spec.imagePullSecrets." },
    { NULL, "storageclass.storage.k8s.io", "a storage class", NAME_A_CLASS },
    { NULL, "no storage class is set", "a storage class", NAME_A_CLASS },
    { NULL, "no volume", "a volume",
      "If this lasts, check the class and its provisioner: kubectl describe pvc." },
    { "QuotaExceeded", NULL, "room in the namespace's quota",
      "Raise the quota (kubectl describe resourcequota), or ask for less in spec.components." },
    { NULL, "Insufficient ", "a node with room",
      "Add a node, or lower spec.components.<name>.resources.requests." },
    { NULL, "nodes are available", "a node that fits",
      "Add a node that fits, or relax spec.placement or the podTemplate's selectors." },
    { NULL, "violates PodSecurity", "a pod that Pod Security allows",
      "Take the privileges out of the podTemplate, or relax the namespace's level." },
    { NULL, "(out of memory)", "more memory",
      "Raise spec.components.<name>.resources.limits.memory." },
    { "PodsNotReady", NULL, "pods to turn ready",
      "If this lasts, read the pod's log and events: kubectl logs, kubectl describe pod." },
    { "InvalidSpec", NULL, "a valid spec",
      "Correct the field that is named. `drover render -f FILE` checks a manifest offline." },
    { "NameConflict", NULL, "a name that is taken",
      "Remove the other object, or create the cluster under another name." },
    { "Forbidden", NULL, "a permission",
      "Grant it to the worker's role, or change what the admission rule refuses." },
    { "MissingReference", NULL, "a Secret or ConfigMap",
      "Create it in the cluster's namespace, or correct its name in the spec." },
    { "RestoreFailed", NULL, "a backup that can be restored",
      "Correct the Secret, or create the cluster anew from another backup: drover backup list." },
    { "DataExists", NULL, "empty disks",
      "Restore under another name. To use the retained data, create the cluster without spec.restore." },
    { "BadCertificate", NULL, "a fit certificate", "Issue it again with what the message lacks." },
    { "BadLicense", NULL, "a valid licence", "Put a valid key in the licence's Secret." },
    { "Unavailable", NULL, "the database to answer",
      "Bring a majority of its members back. The operation RecoverQuorum is etcd's last resort." },
    { "Unhealthy", NULL, "a healthy database",
      "If this lasts, mend the member that is named, or replace it: drover replace." },
    { "UpgradeRefused", NULL, "a version that it can go to",
      "Set spec.version back, or to the step that the message names." },
    { "VersionMismatch", NULL, "an image of the stated version",
      "Make spec.image and spec.version agree." },
    { "WrongImage", NULL, "an image that runs", "Correct spec.image or spec.version." },
    { "ScalingRefused", NULL, "a number of replicas that is safe", "Set replicas back." },
    { "ShrinkRefused", NULL, "a size no smaller than its disks", "Set storage.size back." },
    { "NoRoom", NULL, "room for the data that has to move",
      "Add a server or grow the disks, or set replicas back." },
    { "DecommissionBlocked", NULL, "room for the ranges that have to move",
      "Add a node, or set replicas back." },
    { "LastCopy", NULL, "the server that may hold a last copy",
      "Bring it back. To give that data up instead, delete its claim." },
    { "ClientsBehind", NULL, "clients to get the new library", "Upgrade the clients first." },
    { "JobFailed", NULL, "a Job that succeeds", "Read its log: kubectl logs job/<name>." },
    { "Contested", NULL, "another controller to leave its objects alone",
      "Stop what changes the object. Its managedFields name the writer." },
    { "IdentityLost", NULL, "its identity Secret", "Restore the Secret <name>-identity." },
    { "IdentityDamaged", NULL, "its identity Secret", "Restore the Secret <name>-identity." },
    { "NewerDrover", NULL, "a newer Drover", "Run the version that last served this cluster." },
    { "DeletionProtected", NULL, "leave to delete its data",
      "Set spec.deletionProtection to false, or deletionPolicy to Retain." },
    { "APIError", NULL, "the API server", "If this lasts, check the API server and its webhooks." },
    { "AwaitingPermit", NULL, "a permit",
      "See what holds the rollout up: drover rollout status <its name>." },
    { "Paused", NULL, "the pause to end", "drover resume <name>" },
    { NULL, NULL, "work under way", NULL },
};

const json_t *condition_of(const json_t *resource, const char *type)
{
    return status_condition(json_at(resource, "status"), type);
}

millis time_since(const char *time, millis now_unix)
{
    millis then = now_unix;
    parse_time(time, &then);
    return MAX(now_unix - then, 0);
}

static const struct cause *find_cause(const char *reason, const char *message)
{
    const struct cause *cause = causes;
    while ((cause->reason && !equal(cause->reason, reason)) ||
           (cause->sign && !contains(message, cause->sign)))
        cause++;
    return cause;
}

/* Its spec is in effect, but the database may still be unwell. */
static struct diagnosis diagnose_ready(const json_t *cluster, const char *phase)
{
    const json_t *available = condition_of(cluster, "Available");
    const char *reason = string_at(available, "reason"), *message = string_at(available, "message");
    const struct cause *cause = equal(reason, "Degraded")      ? &degraded
                                : equal(reason, "Unreachable") ? &unreachable
                                                               : NULL;
    if (!equal(phase, "Ready"))
        return (struct diagnosis){ .phase = phase };
    return (struct diagnosis){ cause, phase, message ? message : "", cause ? BUSY : GOOD };
}

struct diagnosis diagnose(const json_t *cluster)
{
    const json_t *status = json_at(cluster, "status"), *ready = condition_of(cluster, "Ready");
    const char *phase = string_at(status, "phase"), *message = string_at(ready, "message");
    if (!phase ||
        integer_at(status, "observedGeneration") != integer_at(cluster, "metadata", "generation"))
        return (struct diagnosis){ &unseen, "Pending", "no worker has seen this spec yet", BUSY };
    if (equal(string_at(ready, "status"), "True"))
        return diagnose_ready(cluster, phase);
    return (struct diagnosis){ find_cause(string_at(ready, "reason"), message), phase,
                               message ? message : "", equal(phase, "Stalled") ? BAD : BUSY };
}
