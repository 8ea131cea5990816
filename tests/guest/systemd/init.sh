# shellcheck shell=sh
# Takes the place of the job's init, and hands the guest over to systemd.
cp /.hfi1-sim/job/traffic.service /etc/systemd/system
echo 0123456789abcdef0123456789abcdef > /etc/machine-id
exec /usr/lib/systemd/systemd --unit=traffic.service --show-status=false
