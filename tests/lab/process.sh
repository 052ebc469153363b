# shellcheck shell=bash
# Background processes of a lab script. Each has NAME.log and NAME.pid in the current directory.

# start NAME COMMAND...: the process dies with this script, however that ends.
start() {
    setpriv --pdeathsig KILL "${@:2}" >>"$1.log" 2>&1 &
    echo $! >"$1.pid"
}

# await NAME COMMAND...: repeats COMMAND until it succeeds, for as long as NAME runs and at most five minutes.
await() {
    local deadline=$((SECONDS + 300))
    until "${@:2}" >/dev/null 2>&1; do
        if ! kill -0 "$(<"$1.pid")" 2>/dev/null || ((SECONDS > deadline)); then
            tail -n 20 "$1.log" >&2
            die "$1 did not come up; see $PWD/$1.log"
        fi
        sleep 0.2
    done
}

kill_jobs() {
    # shellcheck disable=SC2046 # one word for each process
    kill -KILL $(jobs -p) 2>/dev/null || true
    wait 2>/dev/null
}

# A loopback port that nothing listens on, below the range that the kernel hands to outgoing connections.
free_port() {
    local port
    while port=$((20000 + SRANDOM % 12000)) && [[ -n $(ss -Htan "sport = :$port") ]]; do :; done
    echo "$port"
}
