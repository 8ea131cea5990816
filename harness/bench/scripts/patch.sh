#!/bin/sh
# Times smoke by itself, with --coverage, and with a one-line patch that is new in each round.
#
#   harness/bench/scripts/patch.sh [ROUNDS] [PROGRAM]
set -eu
rounds=${1:-3}
program=${2:-target/release/hfi1-sim}
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

# write_patch WORD: adds a line to chip.c, the driver's largest file.
write_patch() {
    cat > "$scratch/one.patch" << END
--- a/drivers/infiniband/hw/hfi1/chip.c
+++ b/drivers/infiniband/hw/hfi1/chip.c
@@ -14,2 +14,3 @@
 #include <linux/module.h>
+MODULE_INFO(round, "$1");
 
END
}

# seconds OPTION...: prints how long smoke takes with these.
seconds() {
    start=$(date +%s.%N)
    "$program" smoke --out "$scratch/results" "$@" > "$scratch/log" 2>&1 || { cat "$scratch/log" >&2; exit 1; }
    awk "BEGIN { printf \"%.1f\", $(date +%s.%N) - $start }"
}

# The cache is filled and the driver is built before anything is timed.
write_patch warm
seconds --patch "$scratch/one.patch" --coverage --steps ipoib > /dev/null

printf 'plain\tcoverage\tpatch\n'
for round in $(seq "$rounds"); do
    write_patch "$round"
    plain=$(seconds)
    coverage=$(seconds --coverage)
    patch=$(seconds --patch "$scratch/one.patch")
    printf '%s\t%s\t%s\n' "$plain" "$coverage" "$patch"
done
