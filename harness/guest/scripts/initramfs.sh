#!/busybox sh
# Mounts the root under a writable layer in memory, and hands over to init.sh on the scripts' disk.
set -e

/busybox mkdir -p /proc /sys /lower /upper /new
/busybox mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev

# There may be none.
for module in $(ls /modules); do
    insmod "/modules/$module"
done

# mount_disk SERIAL FOLDER: the kernel's names depend on what else the machine has.
mount_disk() {
    for disk in /sys/block/vd*; do
        read -r serial < "$disk/serial" || true
        if [ "$serial" = "$1" ]; then
            mkdir -p "$2"
            mount -t erofs -o ro "/dev/${disk##*/}" "$2"
        fi
    done
}

# mount_writable SERIAL FOLDER
mount_writable() {
    mount_disk "$1" "/lower/$1"
    mkdir "/upper/$1" "/upper/$1.work"
    mount -t overlay -o "lowerdir=/lower/$1,upperdir=/upper/$1,workdir=/upper/$1.work" overlay "$2"
}

mount -t tmpfs tmpfs /upper
mount_writable root /new
mount_writable modules /new/usr/lib/modules
mount_disk scripts /new/.hfi1-sim/scripts
cp /busybox /new/.hfi1-sim/busybox

for folder in /dev /sys /proc; do
    mount --move $folder /new$folder
done
exec /busybox switch_root /new /.hfi1-sim/busybox sh /.hfi1-sim/scripts/init.sh
