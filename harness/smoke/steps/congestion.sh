# shellcheck shell=sh
# A FECN comes back as a BECN, which slows the sender and is logged.
# shellcheck source=harness/smoke/steps/common.sh
. /usr/share/hfi1-sim/steps/common.sh

start_with_defaults
rises DcRcvBcn 1 check congestion
