#!/.hfi1-sim/busybox sh
# await-counters.sh
#
# Waits until opa-fm's performance manager has polled the ports twice. Before that, opareport finds no counters and so no
# errors. Settings that turn that manager off or make it slow are not waited for.

for second in $(seq 40); do
    polls=$(/usr/lib/opa-fm/bin/fm_cmd -i 0 pmShowCounters 2> /dev/null | awk '/PM Sweeps:/ { print $NF }')
    if [ "${polls:-0}" -ge 2 ] || { [ -z "$polls" ] && [ "$second" -gt 10 ]; }; then break; fi
    sleep 1
done
