# shellcheck shell=bash disable=SC2154 # dev sources tests/lab/tools.sh, process.sh and build.sh first
# ./dev bench. The lab lives in a temporary directory, $bench_dir; results and logs go to build/bench.

bench_exit() {
    trap '' INT TERM HUP
    if [[ -f $bench_dir/lab.pid ]]; then kill "$(<"$bench_dir/lab.pid")" 2>/dev/null || true; fi
    wait
    rm -rf "$bench_dir"
}

# In a session of its own, so that after Ctrl-C drover-bench still has a server to clean up.
bench_lab() {
    local kubectl=(kubectl --kubeconfig lab/kubeconfig --cache-dir lab/kubectl)
    setsid setpriv --pdeathsig TERM "$lab/control-plane" lab --standin >lab.log 2>&1 </dev/null &
    echo $! >lab.pid
    await lab test -e lab/ready
    "$programs/drover" crds | "${kubectl[@]}" apply --server-side -f - >/dev/null
    "${kubectl[@]}" wait --for condition=Established crd --all >/dev/null
}

bench() {
    local programs=$PWD/build/release/bin results=$PWD/build/bench
    echo "Building Drover" >&2
    build_release
    if [[ " $* " == *" --help "* ]]; then exec "$programs/drover-bench" --help; fi
    need_kubernetes

    echo "Starting Kubernetes $kubernetes_version with a stand-in kubelet; results and logs go to build/bench" >&2
    rm -rf "$results"
    mkdir "$results"
    bench_dir=$(mktemp -d -t drover-bench-XXXXXX)
    trap bench_exit EXIT
    pushd "$bench_dir" >/dev/null || exit
    bench_lab
    popd >/dev/null || exit
    "$programs/drover-bench" --kubeconfig "$bench_dir/lab/kubeconfig" --log-dir "$results" \
        --json "$results/results.json" "$@"
}
