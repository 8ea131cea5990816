#!/.hfi1-sim/busybox sh
# prepare.sh HOSTNAME PORT...
#
# Mounts the usual file systems, links each named virtio port into /.hfi1-sim/ports, and installs the files that the
# host has generated for this guest (root_files.rs).
set -e

# link_port NAME: waits until a port has that name.
link_port() {
    while true; do
        for port in /sys/class/virtio-ports/*; do
            if read -r name 2> /dev/null < "$port/name" && [ "$name" = "$1" ]; then
                ln -s "/dev/${port##*/}" "/.hfi1-sim/ports/$1"
                return
            fi
        done
        sleep 0.05
    done
}

hostname "$1"
shift

mkdir -p /dev/pts /dev/shm /.hfi1-sim/ports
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

for wanted; do
    link_port "$wanted"
done
cp -Rf /.hfi1-sim/job/root/. /
ip link set lo up
