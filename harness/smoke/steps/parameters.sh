# shellcheck shell=sh
# Traffic passes with the module parameters that choose other paths of the driver.
# shellcheck source=harness/smoke/steps/common.sh
. /usr/share/hfi1-sim/steps/common.sh

# Receive contexts for each VL, copies that spare the cache, and only small MTUs.
start_with num_vls=4 krcvqs=2,2,2,2 max_mtu=4096 sge_copy_mode=2 wss_clean_period=2 link_crc_mask=4 "$with_tid_rdma"
hfi1-sim verbs-check --transport rc
check transfers tid_rdma_moves_mixed_work

# No SDMA, so that all goes by PIO.
start_with cap_mask=0x4c09000cb98 sge_copy_mode=1
hfi1-sim verbs-check --transport rc,ud
need_ipoib
ping -c 2 -i 0.2 -s 4000 10.0.0.2
