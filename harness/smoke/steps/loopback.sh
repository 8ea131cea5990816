# shellcheck shell=sh
# The link control block loops a port back by itself.
# shellcheck source=harness/smoke/steps/common.sh
. /usr/share/hfi1-sim/steps/common.sh

load_with loopback=2
await_ports INIT
check loopback activate
for device in hfi1_0 hfi1_1; do
    hfi1-sim verbs-check $device $device --transport ud
done
