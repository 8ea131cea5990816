# Process 1, under a static busybox whose applets come before the PATH.
# It reports to the host on descriptor 3; control.rs lists the messages.

state=/.hfi1-sim
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

# find_port NAME: sets $port to that virtio port's device. Ports get their names a moment after the probe.
find_port() {
    until port=$(grep -lsx "$1" /sys/class/virtio-ports/*/name); do sleep 0.05; done
    port=${port%/name}
    port=/dev/${port##*/}
}

report() {
    echo "$*" >&3
}

# Process 1 must not exit, or the kernel panics.
await_the_end() {
    while true; do sleep 60; done
}

# The host stops QEMU on this report.
fail() {
    report failed "$@"
    await_the_end
}

# must COMMAND...: fails the boot in the command's own words.
must() {
    complaint=$("$@" 2>&1) || fail $complaint
}

# relay STREAM if|of: each has its own name, to be killed by us and not by `killall dd`.
relay() {
    find_port "$1"
    cp /usr/bin/dd "$state/$1-relay"
    "$state/$1-relay" bs=32K "$2=$port" 2> "$state/$1.count"
}

install_file() {
    must mkdir -p "${2%/*}/"
    must ln -sf "$state/job/$1" "$2"
}

mount_share() {
    must /usr/sbin/modprobe -a 9pnet_virtio 9p
    must mkdir -p "$2"
    must mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000 "$1" "$2"
}

find_port control
exec 3<> "$port"

mkdir -p /dev/pts /dev/shm
must mount -t devpts -o gid=5,mode=620,ptmxmode=666 devpts /dev/pts
for folder in /dev/shm /tmp; do
    must mount -t tmpfs -o mode=1777 tmpfs $folder
done
must mount -t tmpfs -o mode=755 tmpfs /run
# A kernel may lack these two.
mount -t debugfs debugfs /sys/kernel/debug
mount -t tracefs tracefs /sys/kernel/tracing
must mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir -m 1777 /run/lock
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr

must ip link set lo up
ulimit -l unlimited

# The OOM killer must not take the processes that carry the job's output. run-job.sh undoes this for the job.
echo -1000 > /proc/self/oom_score_adj

# kmod goes by a file's contents, so a plain module may take the name of a compressed one. What the initramfs has
# loaded stays the kernel's own.
rebuilt_modules=
for module in $(ls $state/job/modules); do
    must ln -sf "$state/job/modules/$module" "$(/usr/sbin/modinfo -n "$module")"
    [ -e "/sys/module/$module/initstate" ] || rebuilt_modules="$rebuilt_modules $module"
done

. $state/job/settings.sh
if ! (cd "$working_folder" && { [ -x "$interpreter" ] || command -v "$interpreter" > /dev/null; }); then
    report no-interpreter "$interpreter"
    await_the_end
fi
hostname "$node"
if [ -n "$host_line" ]; then
    find_port host
    ln -s "$port" "$host_line"
fi
. $state/job/ftrace.sh
. $state/job/load-driver.sh
. $state/job/join-nodes.sh
. $state/job/run-job.sh
