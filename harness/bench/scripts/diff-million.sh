#!/bin/bash
# Times `trace diff` on a million header events a side, beside `sort` on the same files.
set -eu
cd "$(dirname "$0")/../../.."
cargo build --release --locked
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

for side in device guest; do
    grep -m 1 'input_ibhdr.*RC_RDMA_WRITE_FIRST' "tests/diff/$side.trace" |
        awk -F 'psn:0x[0-9a-f]+' '{ for (n = 0; n < 1e6; n++) printf "%spsn:0x%08x%s\n", $1, n, $2 }' \
            > "$work/$side"
done
TIMEFORMAT='%R s'
time "${CARGO_TARGET_DIR:-target}/release/hfi1-sim" trace diff "$work/device" "$work/guest"
time LC_ALL=C sort "$work/device" "$work/guest" > /dev/null
