# shellcheck shell=sh
set -e

echo '== The stock driver has found'
for device in /sys/class/infiniband/hfi1_*; do
    port=$device/ports/1
    echo "${device##*/}: firmware $(cat "$device/fw_ver"), LID $(cat "$port/lid"), $(cat "$port/rate"), $(cat "$port/state")"
done

echo
echo '== Traffic between the two, with every byte compared'
hfi1-sim verbs-check hfi1_0 hfi1_1
