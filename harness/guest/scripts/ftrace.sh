#!/.hfi1-sim/busybox sh
# ftrace.sh ACTION [ARGUMENT...]
#
# Collects kernel events in a tracing instance of its own, so that the job may use ftrace as it likes.
#
#   create               Creates the instance, and loads hfi1 without letting it probe.
#   enable EVENT...      Enables these, each as SUBSYSTEM:EVENT, and prints those that are then on.
#   start                Starts to send the events to the host, and lets hfi1 probe.
#   reload PARAMETER...  Loads hfi1 again, with its events on. modprobe runs this when the job loads hfi1.
#   drain                Waits until few events are left to send, and stops.
#   stop                 Marks the end of the trace, and turns the events off.

instance=/sys/kernel/tracing/instances/hfi1-sim
chosen_events=/.hfi1-sim/events

enable_chosen_events() {
    while read -r event; do
        echo "$event" >> $instance/set_event
    done < $chosen_events
}

# The driver's events exist only once it is loaded, and by then it would have brought its ports up.
load_without_probing() {
    echo 0 > /sys/bus/pci/drivers_autoprobe
    /usr/sbin/modprobe --ignore-install hfi1 "$@"
    code=$?
    echo 1 > /sys/bus/pci/drivers_autoprobe
    return $code
}

probe_hfis() {
    grep -lx PCI_ID=8086:24F0 /sys/bus/pci/devices/*/uevent | cut -d / -f 6 | while read -r function; do
        echo "$function" > /sys/bus/pci/drivers_probe
    done
}

# The twin traces until the power goes off, so the events must not stop while a long backlog is read.
await_short_backlog() {
    for _ in $(seq 100); do
        grep -qs '^entries: [0-9]\{3\}' $instance/per_cpu/*/stats || return
        sleep 0.2
    done
}

stop_tracing() {
    # ftrace.rs waits for this mark.
    echo "hfi1-sim: end of trace" > $instance/trace_marker
    echo 0 > $instance/tracing_on
}

action=$1
shift
case $action in
    create)
        mkdir $instance || exit
        echo 32768 > $instance/buffer_size_kb
        # The default clock does not order the events of different CPUs.
        echo mono > $instance/trace_clock
        load_without_probing
        ;;
    enable)
        printf '%s\n' "$@" > $chosen_events
        enable_chosen_events
        grep . $instance/set_event
        ;;
    start)
        # trace_pipe gives each event once. ctxt_rsm_hist counts a packet whenever its line is read.
        /.hfi1-sim/scripts/relay.sh ftrace of < $instance/trace_pipe > /dev/null 2>&1 &
        probe_hfis
        ;;
    reload)
        load_without_probing "$@" && enable_chosen_events
        probe_hfis
        test -d /sys/module/hfi1
        ;;
    drain)
        await_short_backlog
        stop_tracing
        ;;
    stop) stop_tracing ;;
esac
