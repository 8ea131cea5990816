#!/bin/sh
# Measures the figures of docs/machines.md: two guests on two ranks, in turns with the same two under one `run`.
# Usage: harness/bench/scripts/ranks.sh [ROUNDS]
set -eu
cd "$(dirname "$0")/../../.."
rounds=${1:-3}
if [ -z "${PROGRAMS:-}" ]; then
    cargo build --release --locked --features mpi
    PROGRAMS=$(realpath "${CARGO_TARGET_DIR:-target}/release")
fi
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

on_one() { "$PROGRAMS/hfi1-sim" run --nodes 2 --timeout 300 "$@"; }
on_ranks() { harness/mpi/scripts/mpirun-in-namespaces.sh 2 "$PROGRAMS/hfi1-sim-mpi" run --nodes 2 --timeout 300 "$@"; }

# shellcheck disable=SC2016 # The guest's shell expands it.
job='. /usr/share/hfi1-sim/prelude.sh
    figure() { work=$1 column=$2; shift 2; across "$@" -F | awk "/^ *[0-9]+ +[0-9]+ / { print \"$work\", \$$column }"; }
    figure ib_write_bw,64KiB,MiB/s 4 ib_write_bw -s 65536 -D 4
    figure ib_write_bw,8B,Mpps 5 ib_write_bw -s 8 -D 4
    figure ib_send_lat,8B,us 5 ib_send_lat -e -s 8 -n 1000'
for _ in $(seq "$rounds"); do
    for side in one ranks; do
        "on_$side" -- sh -ec "$job" < /dev/null | sed "s/ / $side /" >> "$scratch/figures"
    done
done
harness/bench/scripts/medians.sh ranks one < "$scratch/figures"

descendants() {
    for child in $(pgrep -P "$1"); do
        echo "$child"
        descendants "$child"
    done
}

# The nanoseconds for which a process's threads have run.
cpu_time() { cat /proc/"$1"/task/*/schedstat | awk '{ sum += $1 } END { printf "%.0f", sum }'; }

on_ranks -- sh -c 'echo started; sleep 20' < /dev/null > "$scratch/idle" &
until [ -s "$scratch/idle" ]; do kill -0 $!; sleep 1; done
sleep 3
for process in $(descendants $!); do echo "$process $(cpu_time "$process")"; done > "$scratch/before"
sleep 10
printf '\n%-26s%10s%10s\n' 'IDLE PROCESS' 'CORE,%' 'PSS,MiB'
while read -r process before; do
    awk -v name="$(cat "/proc/$process/comm")" -v ran=$(($(cpu_time "$process") - before)) \
        '$1 == "Pss:" { printf "%-26s%10.1f%10.0f\n", name, ran / 1e8, $2 / 1024 }' "/proc/$process/smaps_rollup"
done < "$scratch/before"
wait
