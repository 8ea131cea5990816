# shellcheck shell=sh
# The performance agent counts traffic, waits and errors, and clears them.
# shellcheck source=harness/smoke/steps/common.sh
. /usr/share/hfi1-sim/steps/common.sh

start_with_defaults
check counters
port=/sys/class/infiniband/hfi1_0/ports/1
traffic
prints '^[1-9]' cat $port/counters/port_xmit_packets
prints '^0$' cat $port/counters/link_error_recovery
for counter in DcGoodLTP DcAccLTP DcPrfRxFlit DcPrfTxFlit DcPrfClk; do
    rises $counter 1 traffic
done
