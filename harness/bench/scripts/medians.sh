#!/bin/sh
# medians.sh SIDE BASELINE < FIGURES
#
# Reads lines of WORK, a side and a figure. Prints for each work the medians of the two sides, and their ratio.
set -eu
figures=$(cat)

median() {
    echo "$figures" | awk -v work="$1" -v side="$2" '$1 == work && $2 == side { print $3 }' | sort -g |
        awk '{ sorted[NR] = $1 } END { print sorted[int(NR / 2) + 1] }'
}

printf '%-26s%10s%10s%7s\n' work "$1" "$2" ratio | tr '[:lower:]' '[:upper:]'
for work in $(echo "$figures" | awk '!seen[$1]++ { print $1 }'); do
    echo "$work $(median "$work" "$1") $(median "$work" "$2")" |
        awk '{ printf "%-26s%10s%10s%7.2f\n", $1, $2, $3, $2 / $3 }'
done
