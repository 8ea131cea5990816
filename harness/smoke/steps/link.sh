# shellcheck shell=sh
# The link loses lanes, fails to train, finds no width, and is disabled.
# shellcheck source=harness/smoke/steps/common.sh
. /usr/share/hfi1-sim/steps/common.sh

start_with_defaults
widths() {
    opainfo -h 2 | grep LinkWidth
}
dmesg --clear
under lane-loss,hfi=1 comes_to_print 'DnGrd ActTx: 3 +Rx: 3' widths
traffic
# The manager allows no downgrade to two lanes, and no training to less than four.
logs 'Width policy' under lane-loss,hfi=1,lanes=2 await_message 'link width is mutually exclusive'
await_bounce
prints 'DnGrd ActTx: 4 +Rx: 4' widths

logs 'Link error: Failed LNI' under training-failure,hfi=1 bounce 1
provoke 'Unexpected link down' link-down,hfi=0,for=300ms
await_bounce
logs 'Neighbor link down message 39' opaportconfig -h 1 -l 1 -m 2 bounce
await_bounce
logs 'host command' under silent-8051,hfi=1 bounce 1

opaportconfig -h 2 disable
prints Disabled cat /sys/class/infiniband/hfi1_1/ports/1/phys_state
prints '^[0-9]' cat /sys/class/infiniband/hfi1_1/hw_counters/DcTxReplay
opaportconfig -h 2 enable
await_ports
traffic
