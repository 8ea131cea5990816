# shellcheck shell=sh
# 16B packets, on ports that are their own neighbours and so can be given extended LIDs.
# shellcheck source=harness/smoke/steps/common.sh
. /usr/share/hfi1-sim/steps/common.sh

load_with loopback=1
await_ports INIT
check loopback activate_with_extended_lids
for device in hfi1_0 hfi1_1; do
    hfi1-sim verbs-check $device $device --gid-index 1 --transport rc,ud
done
check loopback management_takes_16b congestion_takes_16b
