# shellcheck shell=sh
# The driver retrains the PCIe link, and lets it sleep while no packets come.
# shellcheck source=harness/smoke/steps/common.sh
. /usr/share/hfi1-sim/steps/common.sh

link_of_first() {
    lspci -vv -s "$(basename "$(readlink -f /sys/class/infiniband/hfi1_0/device)")" | grep 'Lnk[CS]t'
}
# Without the ring, QEMU's root port has no L1.
has_l1() {
    lspci -vv -s "$(basename "$(dirname "$(readlink -f /sys/class/infiniband/hfi1_0/device)")")" | grep -q 'LnkCap.*ASPM.*L1'
}

start_with pcie_target=2 pcie_ctle=1 aspm=1
prints 'Speed 5GT/s' link_of_first
! has_l1 || prints 'ASPM L1 Enabled' link_of_first
traffic

start_with pcie_caps=0x51 aspm=2
prints 'Speed 8GT/s' link_of_first
! has_l1 || comes_to_print 'ASPM L1 Enabled' link_of_first
# The driver wakes the link for two interrupts within a millisecond. An emulated CPU with lockdep is too slow for that.
if has_l1 && [ $SLOWNESS = 1 ]; then
    pair ib_write_bw -F -D 3 -s 64 &
    comes_to_print 'ASPM Disabled' link_of_first
    wait $!
    comes_to_print 'ASPM L1 Enabled' link_of_first
fi
psm2 -I 2 -S 64
