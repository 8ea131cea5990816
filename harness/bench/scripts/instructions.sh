#!/bin/sh
# Counts the instructions that the model takes for a small packet, and fails above the limit. Unlike a time, the count
# is the same on a busy host. It needs valgrind.
set -eu
cd "$(dirname "$0")/../../.."

# This leaves some room for another compiler or C library. Lower it when the model gets cheaper.
limit=4870

cargo build --locked --quiet --release -p hfi1-model --example small_packets
program=${CARGO_TARGET_DIR:-target}/release/examples/small_packets

# count PACKETS
count() {
    log=$(valgrind --tool=callgrind --callgrind-out-file=/dev/null "$program" "$1" 2>&1) || { echo "$log" >&2; exit 1; }
    echo "$log" | sed -n 's/.*Collected : //p'
}

# The difference between two runs leaves the start-up out.
few=$(count 6400)
many=$(count 70400)
each=$(((${many:?} - ${few:?}) / 64000))
echo "$each instructions for a packet; the limit is $limit"
[ $each -le $limit ]
