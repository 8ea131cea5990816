#!/.hfi1-sim/busybox sh
# before-save.sh
#
# Makes the kernel forget the HFIs, as QEMU saves no state of theirs. Their root ports keep the windows and the link
# that the firmware has set up. Also does ahead what it can of resume.sh's work.
set -e

for function in /sys/bus/pci/devices/*; do
    if grep -qx PCI_ID=8086:24F0 "$function/uevent"; then echo 1 > "$function/remove"; fi
done

# Each run then finds in memory what it would otherwise read first. A kernel may lack some of it.
for module in hfi1 rdmavt; do cat "$(/usr/sbin/modinfo -n $module)"; done > /dev/null 2>&1 || true
cat /usr/bin/env /bin/sh /.hfi1-sim/scripts/* /usr/lib/firmware/hfi1_* > /dev/null 2>&1 || true

mkfifo /.hfi1-sim/refresh-request /.hfi1-sim/refresh-reply
perl /.hfi1-sim/scripts/refresh.pl > /dev/null 2>&1 &
read -r _ < /.hfi1-sim/refresh-reply
