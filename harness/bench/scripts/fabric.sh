#!/bin/sh
# fabric.sh [ROUNDS]
#
# Prints the wall time and the memory of a shift over a small and over the largest fat tree, and what a packet's hop
# through a switch costs. That is the difference between a long and a short run, so the start does not count.
set -eu
cd "$(dirname "$0")/../../.."
cargo build --quiet --release
figures=$(mktemp)
trap 'rm -f "$figures"' EXIT

# measure HFIS PACKETS: prints seconds and KiB.
measure() {
    /usr/bin/time -o "$figures" -f '%e %M' \
        target/release/hfi1-sim predict fabric --topology "fat-tree:$1" --packets "$2" > /dev/null
    cat "$figures"
}

for _ in $(seq "${1:-3}"); do
    for hfis in 48 1152; do
        more=$((1152000 / hfis))
        echo "$hfis $(measure "$hfis" 256) $(measure "$hfis" $((256 + more)))" | awk '{
            printf "%4d HFIs: %5.2f s and %4d MiB with the default packets, %4.0f ns a hop\n",
                $1, $2, $3 / 1024, ($4 - $2) * 1e9 / (3 * 1152000)
        }'
    done
done
