# shellcheck shell=sh
# User SDMA with AHG, with too small a cache of pinned pages, and on chosen engines that are slow.
# shellcheck source=harness/smoke/steps/common.sh
. /usr/share/hfi1-sim/steps/common.sh

start_with "$with_tid_rdma" sdma_descq_cnt=64
echo 1 > /sys/module/hfi1/parameters/cache_size
trap 'echo 256 > /sys/module/hfi1/parameters/cache_size' EXIT
psm2 -I 1 -S 4194304
for unit in 0 1; do
    engines=/sys/class/infiniband/hfi1_$unit
    prints '^0$' cat $engines/sdma0/vl
    for cpus in 0 0-1 1; do
        echo $cpus > $engines/sdma0/cpu_list
    done
    echo 0-1 > $engines/sdma8/cpu_list
    prints '^1$' cat $engines/sdma0/cpu_list
done
need_debugfs
prints 'cpu +1: +vl0: . sdma 0, sdma 8 .' cat /sys/kernel/debug/hfi1/hfi1_0/sdma_cpu_list
under slow-engine,by=200us psm2 -I 2 -S 1048576
psm2 -I 2 -S 40001
# The driver follows an engine's interrupt to another CPU.
interrupt=$(sed -n 's/^ *\([0-9]*\):.*hfi1_0 sdma0$/\1/p' /proc/interrupts)
for cpu in 0 1; do
    echo $cpu > "/proc/irq/$interrupt/smp_affinity_list"
    traffic
done
