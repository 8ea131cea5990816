# shellcheck shell=sh
# What the driver shows in debugfs and sysfs agrees with the card.
# shellcheck source=harness/smoke/steps/common.sh
. /usr/share/hfi1-sim/steps/common.sh

start_with_defaults
need_debugfs
traffic
device=/sys/class/infiniband/hfi1_0
prints '^45.00 0.00 100.00 105.00 0 0 0' cat $device/tempsense
prints 'Omni-Path Host Fabric Interface Adapter' cat $device/board_id
prints '^ChipABI 3.0, ChipRev 7.17' cat $device/boardversion
for file in hw_rev nctxts nfreectxts serial ports/1/sl2sc/0 ports/1/sc2vl/0 ports/1/vl2mtu/0; do
    prints . cat $device/$file
done
prints '^0x[0-9a-f]+$' cat /sys/module/hfi1/parameters/cap_mask

cd /sys/kernel/debug/hfi1 || exit
prints '^KernIntr$' cat driver_stats_names
prints ' [0-9a-f]*[1-9a-f]' od -An -tx1 driver_stats
cd hfi1_0 || exit
prints '^00 [1-9]' cat opcode_stats
prints '^00 [1-9]' cat tx_opcode_stats
prints '^ +[12]:[1-9]' cat ctx_stats
prints 'QP 1 ' cat qp_stats
prints '^SDE 15 .*s99_Running' cat sdes
prints '^Rcd 0: RcvHdr cnt' cat rcds
prints '^SCI 0: type' cat pios
prints '^DcRcvPkts$' cat counter_names
prints '^TxPkt$' cat portcounter_names
prints '^Part#:MODEL-' cat qsfp_dump1
prints 'thermal monitoring initialized' cat asic_flags
echo 0 > asic_flags
# A ring shows its descriptors only while the engine has some left.
waiting() {
    traffic &
    comes_to_print '^.desc.0.: ' cat sdes
    hfi1-sim fault clear
    wait
}
under pause-engine,hfi=0 waiting
check debugfs
