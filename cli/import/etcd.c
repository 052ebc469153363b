/* The etcd of a KIT ControlPlane, and etcd-druid's Etcd. */
#include "cli/import/conversion.h"

#define NEW_CERTIFICATES                                                                           \
    "the cluster has mutual TLS under a new CA; clients need its Secret <name>-client"

/* Both operators give etcd a quota of 8Gi. */
static void keep_default_quota(struct conversion *c, const json_t *member)
{
    if (json_at(member, "flags", "quota-backend-bytes"))
        return;
    if (disk_of(c, member, "member") > 0x1p33)
        json_put(c->to, json_string("8Gi"), "etcd", "quota");
    else
        note(c,
             "the old operator's quota of 8Gi does not fit the disk, so Drover's default applies");
}

static void convert_kit(struct conversion *c)
{
    json_t *etcd = json_at(c->from, "etcd"), *pod = json_at(etcd, "spec");
    json_t *member = component_in(c, "member", "member");
    /* KIT's defaults, where they are larger than Drover's. */
    json_object_update_new(member, json_make("{storage: {size: 40Gi},"
                                             " resources: {requests: {cpu: '1', memory: 4Gi}}}"));
    json_put(c->to, json_make("{hosts: Required, zones: Required}"), "placement");

    give(take(etcd, "replicas"), member, "replicas");
    carry_claim(json_at(etcd, "persistentVolumeClaimSpec"), member);
    json_t *container = json_find(json_at(pod, "containers"), "name", "etcd");
    carry_image(c, take(container, "image"));
    carry_flags(c, json_at(container, "args"), true, "member", member);
    carry_pod(c, pod, "etcd", member);
    keep_default_quota(c, member);
    leave(c, c->from, "master", "Drover runs only the etcd of a control plane");
    leave(c, c->from, "kubernetesVersion", "Drover runs only the etcd of a control plane");
    note(c, NEW_CERTIFICATES);
}

static void convert_druid_settings(struct conversion *c, json_t *etcd, json_t *member)
{
    if (!json_at(etcd, "quota"))
        keep_default_quota(c, member);
    give(as_text(take(etcd, "quota")), c->to, "etcd", "quota");
    give(as_text(take(etcd, "snapshotCount")), member, "flags", "snapshot-count");
    take_if(etcd, "metrics", json_string("basic"));
    give(take(etcd, "metrics"), member, "flags", "metrics");
    give(take(etcd, "clientService", "annotations"), c->to, "service", "annotations");
    carry_quantities(json_at(etcd, "resources"), member);
    expect(c, etcd, "clientPort", json_integer(2379), "clients must use port 2379");
    expect(c, etcd, "serverPort", json_integer(2380), "members use port 2380");
    leave(c, etcd, "clientUrlTls", "Drover issues the certificates");
    leave(c, etcd, "peerUrlTls", "Drover issues the certificates");
    leave(c, etcd, "image", "it is Gardener's wrapper; Drover runs etcd's own image");
    leave(c, etcd, "defragmentationSchedule", "Drover defragments when half of a file is free");

    json_t *shared = json_at(c->from, "sharedConfig");
    take_if(shared, "autoCompactionMode", json_string("periodic"));
    if (!json_at(shared, "autoCompactionMode"))
        give(take(shared, "autoCompactionRetention"), c->to, "etcd", "compactionRetention");
    if (json_at(shared, "autoCompactionMode"))
        leave(c, c->from, "sharedConfig",
              "Drover compacts by age, not by revision; set etcd.compactionRetention");
}

static void convert_druid(struct conversion *c)
{
    json_t *member = component_in(c, "member", "member");
    if (take_if(c->from, "replicas", json_integer(0))) {
        json_put(c->to, json_true(), "hibernate");
        note(c, "no replicas becomes spec.hibernate; once woken, it has Drover's default number");
    }
    give(take(c->from, "replicas"), member, "replicas");
    json_put(member, json_string("16Gi"), "storage", "size"); /* etcd-druid's default */
    give(as_text(take(c->from, "storageCapacity")), member, "storage", "size");
    give(take(c->from, "storageClass"), member, "storage", "className");
    give(take(c->from, "labels"), c->to, "podLabels");
    give(take(c->from, "annotations"), c->to, "podAnnotations");
    carry_scheduling(c, c->from, member);
    carry_scheduling(c, json_at(c->from, "schedulingConstraints"), member);
    convert_druid_settings(c, json_at(c->from, "etcd"), member);
    leave(
        c, c->from, "backup",
        "the store and the format differ, so the new cluster has no backups until you set spec.backup");
    note(c, NEW_CERTIFICATES);
}

const struct source kit_source = { "kit.k8s.sh", "ControlPlane", "etcd", convert_kit };
const struct source druid_source = { "druid.gardener.cloud", "Etcd", "etcd", convert_druid };
