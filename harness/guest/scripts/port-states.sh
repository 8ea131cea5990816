#!/.hfi1-sim/busybox sh
# port-states.sh
#
# Prints a line for each HFI that the driver has: its name, its port's logical state and its physical state, with tabs
# between them.

for device in /sys/class/infiniband/hfi1_*; do
    [ -d "$device" ] || continue
    read -r logical < "$device/ports/1/state"
    read -r physical < "$device/ports/1/phys_state"
    printf '%s\t%s\t%s\n' "${device##*/}" "$logical" "$physical"
done
