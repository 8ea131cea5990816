#!/.hfi1-sim/busybox sh
# prepare.sh PORT...
#
# Mounts the usual file systems and links the named virtio ports. Nothing here depends on the job.
set -e

mkdir -p /dev/pts /dev/shm /.hfi1-sim/ports /.hfi1-sim/job
mount -t devpts -o gid=5,mode=620,ptmxmode=666 devpts /dev/pts
mount -t tmpfs -o mode=1777 tmpfs /dev/shm
mount -t tmpfs -o mode=1777 tmpfs /tmp
mount -t tmpfs -o mode=755 tmpfs /run
mkdir -m 1777 /run/lock
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir /sys/fs/cgroup/job
# A kernel may lack debugfs and tracefs.
mount -t debugfs debugfs /sys/kernel/debug 2> /dev/null || true
mount -t tracefs tracefs /sys/kernel/tracing 2> /dev/null || true

/.hfi1-sim/scripts/link-ports.sh "$@"
# Each relay has its own name, to be killed by serve-requests.sh and not by a job's `killall dd`.
for stream in stdin stdout stderr ftrace; do
    cp /usr/bin/dd /.hfi1-sim/$stream-relay
done
ip link set lo up
