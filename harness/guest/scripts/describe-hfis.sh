#!/.hfi1-sim/busybox sh
# describe-hfis.sh TEXT...
#
# Gives each HFI in turn its node description, as rdma-ndd does on a real host.

unit=0
for text; do
    file=/sys/class/infiniband/hfi1_$unit/node_desc
    if [ -e $file ]; then printf %s "$text" > $file; fi
    unit=$((unit + 1))
done
