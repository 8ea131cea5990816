#!/.hfi1-sim/busybox sh
# start-opa-fm.sh
#
# Starts opa-fm's subnet and performance manager, on the first HFI unless its settings say otherwise.
set -e

settings=/etc/opa-fm/opafm.xml
/usr/lib/opa-fm/bin/config_check -c $settings
mkdir -p /var/lib/opa-fm
# Its stock settings have no file for the log.
syslogd -s 0 -O /var/log/syslog
setsid /usr/lib/opa-fm/runtime/sm -e sm_0 -X $settings > /var/log/opa-fm.out 2>&1 &
