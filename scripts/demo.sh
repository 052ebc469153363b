# shellcheck shell=bash disable=SC2154 # dev sources tests/lab/tools.sh and build.sh first
# ./dev demo. It lives in a temporary directory, $demo_dir; build/demo points to one that was kept.

step() {
    printf '\n%s\n' "$*"
}

indent() {
    sed 's/^/    /'
}

# demo_start NAME COMMAND...: in a session of its own, so that demo_stop decides the order even on Ctrl-C.
demo_start() {
    local tie=(setpriv --pdeathsig TERM)
    if $keep; then tie=(); fi
    setsid "${tie[@]}" "${@:2}" >"$1.log" 2>&1 </dev/null &
    echo $! >"$1.pid"
    disown
}

# demo_running PID: a recorded id may since have gone to another process, but that one would not be working here.
demo_running() {
    [[ $(readlink "/proc/$1/cwd") == "$demo_dir"* ]]
}

demo_stop() {
    local file pid
    for file in "$demo_dir"/{worker-*,coordinator-*,lab}.pid; do
        [[ -f $file ]] || continue
        pid=$(<"$file")
        if demo_running "$pid"; then kill "$pid"; fi
        for _ in {1..300}; do
            demo_running "$pid" || break
            sleep 0.1
        done
    done
    rm -rf "$demo_dir"
}

demo_exit() {
    local status=$?
    trap '' INT TERM HUP
    ((status == 0 || status == 130)) || tail -n 5 "$demo_dir"/*.log >&2 || true
    demo_stop
}

# Starts the lab, and makes bin/kubectl, bin/drover and bin/helm, which reach it from anywhere.
demo_kubernetes() {
    local program
    if $real; then
        step "Starting Kubernetes $kubernetes_version with one real node"
        demo_start lab "$lab/node" lab
    else
        step "Starting Kubernetes $kubernetes_version with a stand-in kubelet: without root, no pod really runs"
        demo_start lab "$lab/control-plane" lab --standin --controllers
    fi
    await lab test -e lab/ready
    inside=(env "KUBECONFIG=$demo_dir/lab/kubeconfig" "KUBECACHEDIR=$demo_dir/lab/kubectl")
    if $real; then inside+=(nsenter "--net=$(<lab/netns)"); fi
    mkdir bin
    for program in "$(command -v kubectl)" "$programs/drover" ${helm:+"$helm"}; do
        printf '#!/bin/bash\nexec %s"$@"\n' "$(printf '%q ' "${inside[@]}" "$program")" >"bin/${program##*/}"
    done
    chmod +x bin/*
    PATH=$demo_dir/bin:$PATH
}

demo_leader() {
    drover fleet -o json | jq -r .leader
}

# fleet_settled [FORMER_LEADER]
fleet_settled() {
    drover fleet -o json | jq -e --arg former "${1:-}" '
        (.leader | contains("coordinator") and . != $former) and .unownedShards == 0
        and (.workers | map(select(.shards > 0)) | length) == 3'
}

demo_pods() {
    step "Installing the Helm chart: two coordinators and three workers"
    DROVER_BIN=$programs "$lab/node" lab load "docker.io/library/$(drover --version | tr ' ' :)"
    quietly helm install drover "$checkout/deploy/chart" --namespace drover-system --set worker.replicas=3 --wait
}

demo_processes() {
    local name
    step "Starting two coordinators and three workers, as processes"
    drover crds | kubectl apply --server-side -f - >/dev/null
    kubectl wait --for condition=Established crd --all >/dev/null
    for name in coordinator-{1,2}; do
        demo_start "$name" "${inside[@]}" "$programs/drover-coordinator" --identity "$name" \
            --listen "127.0.0.1:$(free_port)"
    done
    for name in worker-{1,2,3}; do
        demo_start "$name" "${inside[@]}" "$programs/drover-worker" --identity "$name"
    done
}

demo_fleet() {
    kubectl create namespace drover-system >/dev/null
    kubectl label namespace drover-system pod-security.kubernetes.io/enforce=restricted >/dev/null
    if $real; then demo_pods; else demo_processes; fi
    await lab fleet_settled
    drover fleet | indent
}

cluster_is() {
    kubectl wait --for "condition=$1" drc/orders --timeout 0 >/dev/null 2>&1
}

# What the cluster waits for, in its own words.
cluster_progress() {
    kubectl get drc orders -o json |
        jq -r '.status.conditions[]? | select(.type == "Ready" and .status != "True") | .message // .reason'
}

demo_cluster() {
    local deadline=$((SECONDS + 300)) progress shown=''
    step "Applying deploy/examples/etcd.yaml"
    if $real; then "$lab/node" lab load "$image"; fi
    kubectl apply -f "$checkout/deploy/examples/etcd.yaml" >/dev/null
    until cluster_is Ready && { ! $real || cluster_is Available; }; do
        ((SECONDS < deadline)) || die "the cluster did not turn Ready: $(kubectl describe drc orders)"
        progress=$(cluster_progress)
        [[ -z $progress || $progress == "$shown" ]] || indent <<<"... $progress"
        shown=$progress
        sleep 0.5
    done
    kubectl get drc | indent
    echo
    drover status orders | indent
}

# demo_etcdctl ARGUMENT...: in a pod that has nothing but Secret orders-client.
demo_etcdctl() {
    local pod
    pod=$(jq --null-input --arg image "$image" --arg command "$*" '{
        apiVersion: "v1", kind: "Pod", metadata: {generateName: "etcdctl-"},
        spec: {
            restartPolicy: "Never",
            volumes: [{name: "client", secret: {secretName: "orders-client"}}],
            containers: [{
                name: "etcdctl", image: $image, workingDir: "/client",
                command: ("etcdctl --cacert ca.crt --cert tls.crt --key tls.key --command-timeout 30s \($command)" / " "),
                env: [{name: "ETCDCTL_ENDPOINTS", valueFrom: {secretKeyRef: {name: "orders-client", key: "uri"}}}],
                volumeMounts: [{name: "client", mountPath: "/client"}]
            }]
        }}' | kubectl create -f - -o name)
    kubectl wait --for 'jsonpath={.status.phase}=Succeeded' "$pod" --timeout 120s >/dev/null ||
        die "etcdctl $* failed: $(kubectl logs "$pod")"
    printf '$ etcdctl %s\n%s\n' "$*" "$(kubectl logs "$pod")" | indent
    kubectl delete "$pod" --wait=false >/dev/null
}

demo_key() {
    if $real; then
        step "Writing a key and reading it back over mutual TLS, with nothing but Secret orders-client"
        demo_etcdctl put greeting hello
        demo_etcdctl get greeting --print-value-only
    else
        step "No etcd runs on the stand-in. To write a key and read it back, run: sudo ./dev demo"
    fi
}

# Deleting a pod would send SIGTERM, on which a leader hands over at once.
kill_pod() {
    local container
    container=$(kubectl -n drover-system get pod "$1" -o 'jsonpath={.status.containerStatuses[0].containerID}')
    ctr --address lab/containerd.sock --namespace k8s.io tasks kill --signal KILL "${container#*://}"
    quietly kubectl -n drover-system delete pod "$1" --wait=false
}

demo_failover() {
    local leader killed
    leader=$(demo_leader)
    step "Killing the leader, $leader, with SIGKILL"
    if $real; then kill_pod "$leader"; else kill -KILL "$(<"$leader.pid")"; fi
    killed=$SECONDS
    await lab fleet_settled "$leader"
    echo "$(demo_leader) took over after $((SECONDS - killed)) s" | indent
    drover fleet | indent
}

demo_keep() {
    ln -s "$demo_dir" "$checkout/build/demo"
    trap - EXIT
    step "It is all still running, with logs in build/demo. Try${sudo:+, as root}:"
    printf '%s\n' "build/demo/bin/kubectl get drc,pods" "build/demo/bin/drover status orders" "./dev demo --stop" | indent
}

demo() {
    local keep=false real=false checkout=$PWD programs=$PWD/build/release/bin sudo=${SUDO_USER:-} image inside helm
    case $* in
    "") ;;
    --keep)
        [[ ! -L build/demo ]] || die "a demo was kept already; end it with ./dev demo --stop"
        keep=true
        ;;
    --stop)
        demo_dir=$(readlink build/demo) || die "no demo was kept"
        demo_stop
        rm build/demo
        return
        ;;
    *) die "demo takes --keep or --stop" ;;
    esac

    echo "Building Drover"
    build_release
    need_kubernetes
    need_lab_programs
    need_etcd 3.6
    if ((EUID == 0)); then
        real=true
        need_node
        need_helm
        helm=$(command -v helm)
    fi
    image=gcr.io/etcd-development/etcd:v$(etcd_version 3.6)

    demo_dir=$(realpath "$(mktemp -d -t drover-demo-XXXXXX)")
    trap demo_exit EXIT
    trap 'exit 130' INT TERM HUP
    cd "$demo_dir" || exit
    demo_kubernetes
    demo_fleet
    demo_cluster
    demo_key
    demo_failover
    if $keep; then demo_keep; else step "Cleaning up. To look around next time: ./dev demo --keep"; fi
}
