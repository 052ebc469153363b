/* A new snapshot of the masters, copied from the disk of their leader. */
#include "worker/engines/ytsaurus/ytsaurus.h"

#define DISK_PATH "/var/run/master"

static void save(struct backup_job *job, bool verify)
{
    static const char script[] =
        "yt execute build_master_snapshots"
        " '{set_read_only=%false;wait_for_snapshot_completion=%true;retry=%true}'\n";
    json_auto_t *pod = yt_script_pod(job->cluster, &(struct yt_script){ "snapshot", script });
    json_t *tool = main_container_of(pod);
    json_auto_t *mounts = json_share(json_at(tool, "volumeMounts"));
    backup_job_run(job, "snapshot", json_share(tool));
    each_element(mount, mounts)
        backup_job_mount(job, tool,
                         json_share(json_find(json_at(pod, "spec", "volumes"), "name",
                                              string_at(mount, "name"))),
                         string_at(mount, "mountPath"));

    /* Another pod can mount the master's disk only on the master's node. */
    const struct component *masters = component_of(job->cluster, &yt_master);
    const struct member *master = leader_of(masters) ? leader_of(masters) : masters->members;
    json_t *order =
        json_make("{steps: [save], from: {path: " DISK_PATH "/snapshots, newest: .snapshot}}");
    json_t *mover = backup_job_move(job, "save", order);
    backup_job_mount(job, mover, claim_volume("disk", master), DISK_PATH);
    json_put(json_find(json_at(mover, "volumeMounts"), "name", "disk"), json_true(), "readOnly");
    json_put(
        job->pod,
        json_make(
            "{requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname,"
            " labelSelector: {matchLabels: {statefulset.kubernetes.io/pod-name: %s}}}]}",
            master->name),
        "spec", "affinity", "podAffinity");
}

static const char *why_not_restorable(const struct cluster *cluster)
{
    return "a backup of YTsaurus is metadata only, and no cluster can be made from it";
}

const struct backup_ops yt_backup = {
    .content = "files",
    .verified = "Digests",
    .caveat = "it is metadata only: the masters' snapshot, without the data of tables and files",
    .save = save,
    .why_not_restorable = why_not_restorable,
};
