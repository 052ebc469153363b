#include "bench/kubelet.h"

#include <utlist.h>

#include "bench/members.h"
#include "bench/tenants.h"
#include "drover/encoding.h"
#include "drover/pipeline.h"
#include "drover/scan.h"

#define MOST_IN_FLIGHT                                                                             \
    64 /* more than an operator has, so that no operator waits for the kubelet                     \
        */
#define AS_CONTROLLER "?fieldManager=kube-controller-manager"

struct set {
    struct set *prev, *next;
    struct kubelet *kubelet;
    struct subject *subject;
    json_t *object;
    int replicas, ready;
    struct pod {
        struct set *set;
        int ordinal;
    } pods[];
};

struct kubelet {
    struct bench *bench;
    struct kube_reader *watch;
    struct writer *writer;
    json_t *seen; /* uids, as keys */
    struct set *starting;
};

static const char *name_of(const struct set *set)
{
    return string_at(set->object, "metadata", "name");
}

static char *path_of(const struct set *set, enum kind kind, const char *rest)
{
    return format("%s/namespaces/%s/%s%s", kinds[kind].prefix, set->subject->namespace,
                  kinds[kind].plural, rest);
}

static void set_free(struct set *set)
{
    DL_DELETE(set->kubelet->starting, set);
    json_decref(set->object);
    free(set);
}

static json_t *revision_of(const struct set *set)
{
    return json_make("%s-7c9d5f6b84", name_of(set));
}

static json_t *pod_metadata(const struct pod *pod)
{
    const struct set *set = pod->set;
    json_t *metadata = json_deep_copy(json_at(set->object, "spec", "template", "metadata"));
    json_auto_t *more = json_make(
        "{name: %s-%d, generateName: %s-,"
        " labels: {controller-revision-hash: %p, apps.kubernetes.io/pod-index: '%d',"
        "          statefulset.kubernetes.io/pod-name: %s-%d},"
        " ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: %s, uid: %s,"
        "                    controller: true, blockOwnerDeletion: true}]}",
        name_of(set), pod->ordinal, name_of(set), revision_of(set), pod->ordinal, name_of(set),
        pod->ordinal, name_of(set), string_at(set->object, "metadata", "uid"));
    json_object_update_recursive(metadata, more);
    return metadata;
}

static json_t *container_status(const json_t *container, const char *now)
{
    static const char digest[] = "3f1a9c0e5b7d42868e0f6a1b9c3d5e7f2a4b6c8d0e1f3a5b7c9d1e3f5a7b9c0d";
    json_t *mounts = json_deep_copy(json_at(container, "volumeMounts"));
    each_element(mount, mounts)
        if (true_at(mount, "readOnly"))
            json_put(mount, json_string("Disabled"), "recursiveReadOnly");
    return json_make("{name: %s, image: %s, imageID: %s@%s%s, containerID: %s%s, ready: true,"
                     " started: true, restartCount: 0, state: {running: {startedAt: %s}},"
                     " resources: %p, allocatedResources: %p, volumeMounts: %p}",
                     string_at(container, "name"), string_at(container, "image"),
                     string_at(container, "image"), "sha256:", digest, "containerd://", digest, now,
                     json_share(json_at(container, "resources")),
                     json_share(json_at(container, "resources", "requests")), mounts);
}

static json_t *pod_status(const struct pod *pod)
{
    static const char *const reached[] = { "PodReadyToStartContainers", "Initialized", "Ready",
                                           "ContainersReady", "PodScheduled" };
    const struct set *set = pod->set;
    auto_free char *now = format_time(clock_unix());
    auto_free char *address =
        members_start(set->kubelet->bench, set->subject, string_at(set->object, "metadata", "name"),
                      pod->ordinal);
    json_t *conditions = json_array(), *containers = json_array();
    for (size_t i = 0; i < ARRAY_LEN(reached); i++)
        json_array_append_new(
            conditions,
            json_make("{type: %s, status: 'True', lastTransitionTime: %s}", reached[i], now));
    each_element(container, json_at(set->object, "spec", "template", "spec", "containers"))
        json_array_append_new(containers, container_status(container, now));
    return json_make("{phase: Running, qosClass: Burstable, startTime: %s, podIP: %s,"
                     " conditions: %p, containerStatuses: %p}",
                     now, address, conditions, containers);
}

static void report_set(struct set *set)
{
    auto_free char *rest = format("/%s/status" AS_CONTROLLER, name_of(set));
    json_t *metadata = json_copy(json_at(set->object, "metadata"));
    json_put(metadata, NULL, "resourceVersion");
    int count = set->replicas;
    json_t *body = json_make(
        "{metadata: %p, status: {observedGeneration: 1, replicas: %d, readyReplicas: %d,"
        "  availableReplicas: %d, currentReplicas: %d, updatedReplicas: %d, collisionCount: 0,"
        "  currentRevision: %p, updateRevision: %p}}",
        metadata, count, count, count, count, count, revision_of(set), revision_of(set));
    writer_send(set->kubelet->writer, (struct write){ "PUT", path_of(set, KIND_STATEFULSET, rest),
                                                      body_of(body), .ignores_reply = true });
    set_free(set);
}

static bool on_pod_ready(void *data, const struct http_reply *reply)
{
    struct set *set = ((struct pod *)data)->set;
    set->subject->pods_starting--;
    if (++set->ready == set->replicas)
        report_set(set);
    return false;
}

static bool on_pod_made(void *data, const struct http_reply *reply)
{
    struct pod *pod = data;
    struct set *set = pod->set;
    auto_free char *rest = format("/%s-%d/status?fieldManager=kubelet", name_of(set), pod->ordinal);
    json_t *body = json_make("{metadata: %p, status: %p}", pod_metadata(pod), pod_status(pod));
    writer_send(set->kubelet->writer,
                (struct write){ "PUT", path_of(set, KIND_POD, rest), body_of(body), on_pod_ready,
                                pod, .ignores_reply = true });
    return false;
}

static void make_claim(const struct pod *pod, const json_t *template, json_t *volumes)
{
    const struct set *set = pod->set;
    const char *volume = string_at(template, "metadata", "name");
    json_t *claim = json_make("{metadata: %p, spec: %p}", json_copy(json_at(template, "metadata")),
                              json_share(json_at(template, "spec")));
    json_put(claim, json_make("%s-%s-%d", volume, name_of(set), pod->ordinal), "metadata", "name");
    json_array_append_new(volumes, json_make("{name: %s, persistentVolumeClaim: {claimName: %s}}",
                                             volume, string_at(claim, "metadata", "name")));
    writer_send(set->kubelet->writer,
                (struct write){ "POST", path_of(set, KIND_CLAIM, AS_CONTROLLER), body_of(claim),
                                .ignores_reply = true });
}

static void make_pod(struct pod *pod)
{
    const struct set *set = pod->set;
    json_t *spec = json_copy(json_at(set->object, "spec", "template", "spec"));
    json_t *volumes = json_array();
    each_element(template, json_at(set->object, "spec", "volumeClaimTemplates"))
        make_claim(pod, template, volumes);
    json_array_extend(volumes, json_at(spec, "volumes"));
    json_object_update_new(
        spec, json_make("{volumes: %p, hostname: %s-%d, subdomain: %s, nodeName: bench-%d}",
                        volumes, name_of(set), pod->ordinal,
                        string_at(set->object, "spec", "serviceName"), pod->ordinal));
    writer_send(set->kubelet->writer, (struct write){ "POST", path_of(set, KIND_POD, AS_CONTROLLER),
                                                      body_of(json_make("{metadata: %p, spec: %p}",
                                                                        pod_metadata(pod), spec)),
                                                      on_pod_made, pod, .ignores_reply = true });
}

static void on_set(void *data, struct span text)
{
    struct kubelet *kubelet = data;
    struct span metadata = scan_at(text, "metadata");
    struct subject *subject = tenants_find_owner(kubelet->bench, metadata);
    auto_free char *uid = scan_string(scan_at(metadata, "uid"));
    if (!subject || json_at(kubelet->seen, uid))
        return;
    json_put(kubelet->seen, json_true(), uid);

    auto_free char *bare = scan_without_managed_fields(text);
    json_t *object = json_parse(span_of(bare), NULL);
    int replicas = (int)integer_at(object, "spec", "replicas");
    struct set *set = xmalloc(sizeof *set + replicas * sizeof *set->pods);
    *set = (struct set){
        .kubelet = kubelet, .subject = subject, .object = object, .replicas = replicas
    };
    DL_APPEND(kubelet->starting, set);
    subject->sets_seen++;
    subject->pods_starting += replicas;
    for (int ordinal = 0; ordinal < replicas; ordinal++) {
        set->pods[ordinal] = (struct pod){ set, ordinal };
        make_pod(&set->pods[ordinal]);
    }
}

static void on_event(void *data, const struct kube_event *event)
{
    if (event->type == KUBE_ADDED)
        on_set(data, event->object);
}

struct kubelet *kubelet_new(struct bench *b)
{
    static const struct kube_handler handler = { .item = on_set, .event = on_event };
    const struct kube_query query = { "/apis/apps/v1/statefulsets", LABEL_CLUSTER };
    struct kubelet *kubelet = xmalloc(sizeof *kubelet);
    *kubelet =
        (struct kubelet){ b, .writer = writer_new(b, MOST_IN_FLIGHT), .seen = json_object() };
    kubelet->watch = kube_reflector_new(b->client, &query, &handler, kubelet);
    return kubelet;
}

void kubelet_free(struct kubelet *kubelet)
{
    if (!kubelet)
        return;
    kube_reader_free(kubelet->watch);
    writer_free(kubelet->writer);
    for (struct set *set = kubelet->starting, *next; set; set = next) {
        next = set->next;
        set_free(set);
    }
    json_decref(kubelet->seen);
    free(kubelet);
}

bool kubelet_finish(struct bench *b)
{
    return !b->kubelet || writer_drain(b->kubelet->writer, "the kubelet's last writes");
}
