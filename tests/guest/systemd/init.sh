# shellcheck shell=sh
# Takes the place of init.sh, and hands the guest over to systemd.
cp /.hfi1-sim/scripts/traffic.service /etc/systemd/system
echo 0123456789abcdef0123456789abcdef > /etc/machine-id
exec /usr/lib/systemd/systemd --unit=traffic.service --show-status=false
