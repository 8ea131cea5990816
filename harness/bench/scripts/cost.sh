#!/bin/bash
# Measures what tracing costs. Run it at the top of the source tree; it needs valgrind.
set -euo pipefail

work=$PWD/target/tracing-cost
mkdir -p "$work/source"

build() {
    (cd "$work/source" && cargo build --quiet --release --target-dir "$work" -p hfi1-bench --example traffic)
    cp "$work/release/examples/traffic" "$work/$1"
}

# Edits the copy, and fails if the code has moved on.
edit() {
    grep -q "$2" "$work/source/$1"
    sed -i "s/$2/$3/" "$work/source/$1"
}

# Instructions for each packet. The difference between two runs leaves the start-up out.
instructions() {
    for packets in 16000 48000; do
        valgrind --tool=callgrind --callgrind-out-file=/dev/null "$work/$1" $packets '' "$work/out" 2>&1
    done | awk '/Collected/ { first = last; last = $NF } END { print (last - first) / 32000 }'
}

git ls-files -z | tar --null -T - -c | tar -C "$work/source" -x --touch
build product
# The baseline has no events at all: no test of the enabled set, no serial numbers, and no mirror.
edit sim/bus/src/tracer.rs 'self.enabled.intersects(kinds)' 'false \&\& &'
edit sim/link/src/egress/mod.rs 'bus.trace_sent(.*);' 'if false { & }'
edit sim/chip/src/bar.rs 'bus.mirror().after_write(.*);' 'if false { & }'
build baseline

echo "$(instructions baseline) $(instructions product)" | awk '{
    printf "instructions a packet: %d without events, %d with all off: %+.2f %%\n", $1, $2, 100 * ($2 / $1 - 1) }'

# User and system time.
seconds() {
    local TIMEFORMAT='%U %S'
    { time "$work/product" 1000000 "$1" "$work/out"; } 2>&1 | awk '{ print $1 + $2 }'
}

for _ in 1 2 3; do
    echo "$(seconds '') $(seconds '*_ibhdr') $(wc -l < "$work/out/device.trace")" | awk '{
        printf "header events a second: %d for the tracing alone, %d with the simulation\n", $3 / ($2 - $1), $3 / $2 }'
done
rm -r "$work/out"
