#!/bin/sh
# Measures the guest rows of docs/performance.md: medians of rounds in which the twin and its baseline take turns.
# Usage: harness/bench/scripts/guest.sh [ROUNDS]
set -eu
cd "$(dirname "$0")/../../.."
rounds=${1:-3}
if [ -z "${HFI1_SIM:-}" ]; then
    cargo build --release --locked
    HFI1_SIM=${CARGO_TARGET_DIR:-target}/release/hfi1-sim
fi
results=$(mktemp -d)
trap 'rm -r "$results"' EXIT

"$HFI1_SIM" run --timeout $((rounds * 200)) --share . -- sh harness/bench/scripts/beside-rxe.sh "$rounds" > "$results/figures"

for _ in $(seq "$rounds"); do
    for side in twin:2 baseline:0; do
        start=$(date +%s%3N)
        "$HFI1_SIM" run --timeout 60 --hfis "${side#*:}" -- true
        echo "run,ms ${side%:*} $(($(date +%s%3N) - start))" >> "$results/figures"
    done
done

median() {
    awk -v work="$1" -v side="$2" '$1 == work && $2 == side { print $3 }' "$results/figures" |
        sort -g | sed -n "$((rounds / 2 + 1))p"
}

printf '%-26s%10s%10s%7s\n' WORK TWIN BASELINE RATIO
# shellcheck disable=SC2013 # Each line is one word.
for work in $(awk '!seen[$1]++ { print $1 }' "$results/figures"); do
    echo "$work $(median "$work" twin) $(median "$work" baseline)" |
        awk '{ printf "%-26s%10s%10s%7.2f\n", $1, $2, $3, $2 / $3 }'
done
