# shellcheck shell=sh
# The states, errors and limits of queue pairs, through the device and in the driver's own loopback.
# shellcheck source=harness/smoke/steps/common.sh
. /usr/share/hfi1-sim/steps/common.sh

start_with_defaults
check queue_pairs
hfi1-sim verbs-check hfi1_0 hfi1_0
pair ibv_srq_pingpong -n 50 -q 4
