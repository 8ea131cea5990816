# shellcheck shell=sh
# The driver's tracepoints decode the packets that it sends.
# shellcheck source=harness/smoke/steps/common.sh
. /usr/share/hfi1-sim/steps/common.sh

start_with "$with_tid_rdma"
[ -e /sys/kernel/tracing/instances ] || mount -t tracefs tracefs /sys/kernel/tracing
# An instance leaves the events of --ftrace alone.
instance=/sys/kernel/tracing/instances/smoke
mkdir $instance
trap 'rmdir $instance' EXIT
echo 16384 > $instance/buffer_size_kb
for subsystem in "$instance"/events/hfi1* "$instance"/events/rvt*; do
    echo 1 > "$subsystem/enable"
done
check transfers every_opcode_passes
psm2 -I 1 -S 100000
need_ipoib
echo 0 > $instance/events/enable
cat $instance/trace > /tmp/trace
for text in RC_SEND_ONLY_WITH_IMMEDIATE RC_COMPARE_SWAP RC_ATOMIC_ACKNOWLEDGE UC_RDMA_WRITE_FIRST UD_SEND_ONLY \
    TID_RDMA_READ_RESP TID_RDMA_WRITE_DATA_LAST TID_RDMA_ACK hfi1_sdma_descriptor: hfi1_exp_tid_reg: ctxt_rsm_hist: \
    rvt_post_one_wr:; do
    prints "$text" cat /tmp/trace
done
