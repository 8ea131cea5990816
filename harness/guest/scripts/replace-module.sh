#!/.hfi1-sim/busybox sh
# replace-module.sh NAME
#
# Puts the rebuilt module of the job's disk in the place of the kernel's own. Prints "loaded" if that is too late,
# because the initramfs has loaded the kernel's own.
set -e

own=$(/usr/sbin/modinfo -n "$1")
# kmod goes by a file's contents, so a plain module may take the name of a compressed one.
ln -sf "/.hfi1-sim/job/modules/$1" "$own"
if [ -e "/sys/module/$1/initstate" ]; then echo loaded; fi
