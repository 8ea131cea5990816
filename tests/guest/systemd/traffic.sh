# shellcheck shell=sh
# Sends traffic once udev has loaded the driver. The first boot ends in a reboot, which a mark on a disk tells the second.
# shellcheck disable=SC1091 # The test puts the file there.
. /.hfi1-sim/scripts/prelude.sh

until [ -e /sys/class/infiniband/hfi1_1 ]; do sleep 0.2; done
await_ports
pair ibv_rc_pingpong -n 100 -s 8192
echo "passed under $(cat /proc/1/comm), with nodes $(cat /sys/devices/system/node/online) and $(free -g | awk '/^Mem/ { print $2 }') GiB"

disk=/dev/disk/by-id/virtio-mark
if grep -q rebooted $disk; then
    systemctl poweroff
else
    echo rebooted | dd of=$disk conv=fsync
    systemctl reboot
fi
