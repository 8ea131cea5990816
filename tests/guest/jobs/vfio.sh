# shellcheck shell=sh
# Needs --iommu and --sm none. Takes both HFIs from the kernel's driver and runs scenarios on them: those in
# $scenarios, or else all that ship.
set -e

modprobe -a vfio-pci vfio_iommu_type1
functions=
for name in hfi1_0 hfi1_1; do
    functions="$functions $(basename "$(readlink /sys/class/infiniband/$name/device)")"
done
# shellcheck disable=SC2086 # A list of words.
set -- $functions

if hfi1-sim scenario first-packet --vfio "$1" --vfio "$2" 2> /tmp/refusal; then
    echo "a function that hfi1 holds was taken" >&2
    exit 1
fi
grep "it is not bound to vfio-pci" /tmp/refusal

for address; do
    echo "$address" > /sys/bus/pci/drivers/hfi1/unbind
    echo vfio-pci > "/sys/bus/pci/devices/$address/driver_override"
    echo "$address" > /sys/bus/pci/drivers_probe
done
# shellcheck disable=SC2086 # A list of words.
hfi1-sim scenario ${scenarios:---all} --vfio "$1" --vfio "$2" --time-limit 120
