# shellcheck shell=sh
# The subnet management agent's attributes, its refusals, its key and its traps.
# shellcheck source=harness/smoke/steps/common.sh
. /usr/share/hfi1-sim/steps/common.sh

start_with_defaults
check management
traffic
