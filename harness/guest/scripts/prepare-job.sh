#!/.hfi1-sim/busybox sh
# prepare-job.sh HOSTNAME PEER...
#
# Mounts the job's disk, installs the files that the host has generated for this guest (root_files.rs), and links the
# ports to the other guests.
set -e

echo "$1" > /proc/sys/kernel/hostname
shift

for disk in /sys/block/vd*; do
    read -r serial < "$disk/serial" || true
    if [ "$serial" = job ]; then mount -t erofs -o ro "/dev/${disk##*/}" /.hfi1-sim/job; fi
done
cp -Rf /.hfi1-sim/job/root/. /
if [ $# != 0 ]; then /.hfi1-sim/scripts/link-ports.sh "$@"; fi
