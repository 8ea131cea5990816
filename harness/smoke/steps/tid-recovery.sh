# shellcheck shell=sh
# TID RDMA recovers from the loss, repetition, reordering and damage of each of its packets.
# shellcheck source=harness/smoke/steps/common.sh
. /usr/share/hfi1-sim/steps/common.sh

start_with "$with_tid_rdma"
rises RcResend 1 check transfers tid_rdma_survives_each_fault tid_rdma_survives_the_wire
