# Collects kernel events in a tracing instance of our own, so that the job may use ftrace as it likes.
# Sourced by init.sh, and by modprobe whenever the job loads hfi1 again.

tracefs=/sys/kernel/tracing
instance=$tracefs/instances/hfi1-sim
chosen_events=/.hfi1-sim/events

# want_events WORD PATTERN MODULE...: adds the events that match, loading modules if there are none yet.
want_events() {
    word=$1 pattern=$2
    shift 2
    for modules in '' "$*" 'rpcrdma nfsd nfsv4'; do
        for module in $modules; do
            /usr/sbin/modprobe -q "$module"
        done
        grep -ixE -e "$pattern" $tracefs/available_events >> $chosen_events && return
    done
    report unknown-event "$word" $(cat $tracefs/available_events)
    await_the_end
}

enable_events() {
    sort -u $chosen_events | while read -r event; do
        echo "$event" >> $instance/set_event
    done
}

# The driver's events exist only once it is loaded, and by then it would have brought its ports up.
load_without_probing() {
    echo 0 > /sys/bus/pci/drivers_autoprobe
    /usr/sbin/modprobe --ignore-install hfi1 "$@"
    set -- $?
    echo 1 > /sys/bus/pci/drivers_autoprobe
    return "$1"
}

probe_hfis() {
    for device in $(grep -lx PCI_ID=8086:24F0 /sys/bus/pci/devices/*/uevent | cut -d / -f 6); do
        echo "$device" > /sys/bus/pci/drivers_probe
    done
}

# Tells `trace diff` which events and HFIs this trace has, so that it knows the uncollected from the missing.
# Only these subsystems have events that the twin mirrors. The capitals keep the line out of a search for an event.
trace_header() {
    first=$((${node#n} * hfis))
    {
        sed -nE 's/^(hfi1_[a-z_]+|ib_mad|rpcrdma)://p' $instance/set_event
        seq $first $((first + hfis - 1)) | sed 's/^/hfi=/'
    } | tr a-z A-Z | paste -s -d , | sed 's/^/# hfi1-sim collects /'
}

start_ftrace() {
    must mkdir $instance
    echo 32768 > $instance/buffer_size_kb
    # The default clock does not order the events of different CPUs.
    echo mono > $instance/trace_clock
    must load_without_probing
    . $state/job/wanted-events.sh
    enable_events
    trace_header | relay ftrace of
    # trace_pipe gives each event once. ctxt_rsm_hist counts a packet whenever its line is read.
    relay ftrace of < $instance/trace_pipe 3>&- &
    probe_hfis
    reload=". $state/job/ftrace.sh; load_without_probing \$CMDLINE_OPTS && enable_events; probe_hfis"
    echo "install hfi1 $reload; test -d /sys/module/hfi1" > /etc/modprobe.d/ftrace.conf
}

# The twin traces until the power goes off, so the events must not stop while a long backlog is read.
await_short_backlog() {
    for _ in $(seq 100); do
        grep -qs '^entries: [0-9]\{3\}' $instance/per_cpu/*/stats || return
        sleep 0.2
    done
}

# ftrace.rs waits for this mark.
end_ftrace() {
    echo "hfi1-sim: end of trace" > $instance/trace_marker
    echo 0 > $instance/tracing_on
}
