# shellcheck shell=bash disable=SC2154 # tools.sh and process.sh are sourced first
# What every node runs: containerd and a kubelet, with the current directory as their own.

# cover FILE TEXT: in this mount namespace only.
cover() {
    local copy
    copy=$(mktemp -p /run)
    echo "$2" >"$copy"
    mount --bind "$copy" "$1"
}

# The kubelet writes to fixed paths and insists on some sysctls: it gets private copies of both.
isolate_kubelet() {
    local path setting
    ! mountpoint -q /sys/fs/cgroup/unified || umount /sys/fs/cgroup/unified # crun refuses both versions at once
    mount --make-rshared /
    for path in /run /var/lib/kubelet /var/lib/cni /var/log/containers /var/log/pods; do
        mkdir -p $path
        mount -t tmpfs none $path
    done
    for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
        kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
        cover "/proc/sys/${setting%=*}" "${setting#*=}"
    done
}

# configure FILE...: copies of the templates in config/.
configure() {
    local file
    for file; do
        sed "s|@DIR@|$PWD|g; s|@CACHE@|$cache|g; s|@NUMBER@|${number:-}|g" "$lab/config/$file" >"$file"
    done
}

# start_containerd NETWORK: a file in config/cni.
start_containerd() {
    mkdir -p cni
    configure containerd.toml "cni/$1"
    start containerd containerd --config containerd.toml
    await containerd ctr --address containerd.sock version
}

# start_kubelet NAME ADDRESS FLAG...
start_kubelet() {
    configure kubelet.yaml
    start kubelet kubelet --kubeconfig "$KUBECONFIG" --config kubelet.yaml --hostname-override "$1" --node-ip "$2" \
        --housekeeping-interval 5m "${@:3}"
}

# remove_cgroups DIRECTORY...: of nodes that have ended. Every lab's containers share the cgroup k8s.io, so only those
# that these nodes' containerd recorded are removed.
remove_cgroups() (
    shopt -s nullglob
    for directory; do
        for container in "$directory"/containerd/io.containerd.grpc.v1.cri/{containers,sandboxes}/*; do
            rmdir /sys/fs/cgroup/{,*/}k8s.io/"${container##*/}" 2>/dev/null || true
        done
    done
)

# end_namespaces PID: of an `unshare --pid --fork`. The kernel ends a process namespace with its first process, and
# unshare returns once all of it is gone.
end_namespaces() {
    # shellcheck disable=SC2046 # one word for each process
    kill -KILL $(ps -o pid= --ppid "$1") 2>/dev/null || kill_jobs
    wait
}
