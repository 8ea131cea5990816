#!/.hfi1-sim/busybox sh
# resume.sh SECONDS MICROSECONDS SEED
#
# Gives a restored guest the date and randomness of its own, through refresh.pl, and the devices that it was saved
# without. If hfi1 is loaded, it has probed the HFIs when this ends.
set -e

echo "$@" > /.hfi1-sim/refresh-request
read -r reply < /.hfi1-sim/refresh-reply
echo "$reply"
[ "$reply" = "done" ]

echo 1 > /sys/bus/pci/rescan
