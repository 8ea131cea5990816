# shellcheck shell=sh
# A write to a frozen file system blocks, until the kernel has reported it.
modprobe -a loop ext4
truncate -s 8M /tmp/image
busybox mke2fs -F /tmp/image > /dev/null
mount -t ext4 -o loop /tmp/image /mnt
echo 2 > /proc/sys/kernel/hung_task_timeout_secs
fsfreeze -f /mnt
mkdir /mnt/blocked &
until dmesg | grep -q 'blocked for more'; do sleep 1; done
fsfreeze -u /mnt
wait
