# shellcheck shell=bash disable=SC2154 # tools.sh is sourced first
# The released Drover that upgrades are tested from, built from this repository's history.

released=715cd83d7c95f332236379f576424aa81c65cf69

# Its programs are in $cache/drover-$released/build/bin.
need_released_drover() {
    cached "drover-$released" build_released_drover
}

build_released_drover() {
    local git=(git -C "$lab/../.." -c 'safe.directory=*')
    "${git[@]}" cat-file -e $released || die "the upgrade test needs commit $released: run git fetch --unshallow"
    mkdir source
    "${git[@]}" archive $released | tar -x -C source
    cmake -S source -B build -G Ninja -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS=-O0 >/dev/null
    ninja -C build drover drover-coordinator drover-worker >/dev/null
}
