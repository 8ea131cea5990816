#!/bin/sh
# Measures the guest rows of docs/performance.md: medians of rounds in which the twin and its baseline take turns.
# Usage: harness/bench/scripts/guest.sh [ROUNDS] [PEER]
# PEER is another release's program, which starts are timed against. Without it, that is a boot without the ring.
set -eu
cd "$(dirname "$0")/../../.."
rounds=${1:-3}
peer=${2:-}
if [ -z "${HFI1_SIM:-}" ]; then
    cargo build --release --locked
    HFI1_SIM=${CARGO_TARGET_DIR:-target}/release/hfi1-sim
fi
results=$(mktemp -d)
trap 'rm -r "$results"' EXIT

"$HFI1_SIM" run --timeout $((rounds * 200)) --share . -- sh harness/bench/scripts/beside-rxe.sh "$rounds" > "$results/figures"

# clock WORK SIDE COMMAND...
clock() {
    label="$1 $2"
    shift 2
    start=$(date +%s%3N)
    "$@" > "$results/log" 2>&1 || { cat "$results/log" >&2; exit 1; }
    echo "$label $(($(date +%s%3N) - start))"
}

baseline() {
    command=$1
    shift
    if [ -n "$peer" ]; then
        "$peer" "$command" "$@"
    else
        "$HFI1_SIM" "$command" --cold --transport socket "$@"
    fi
}

round() {
    clock run,ms twin "$HFI1_SIM" run --timeout 60 -- true
    clock run,ms baseline baseline run --timeout 60 -- true
    clock smoke,ms twin "$HFI1_SIM" smoke
    clock smoke,ms baseline baseline smoke
}

# The first round fills the cache.
round > /dev/null
for _ in $(seq "$rounds"); do
    round >> "$results/figures"
done

harness/bench/scripts/medians.sh twin baseline < "$results/figures"
