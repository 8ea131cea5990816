# shellcheck shell=sh
# TID RDMA, with so many transfers at once that they wait for flows.
# shellcheck source=harness/smoke/steps/common.sh
. /usr/share/hfi1-sim/steps/common.sh

start_with "$with_tid_rdma"
rises TidWait 1 check transfers tid_rdma_moves_mixed_work tid_rdma_waits_for_flows tid_rdma_is_refused tid_rdma_is_flushed
hfi1-sim verbs-check --transport rc
