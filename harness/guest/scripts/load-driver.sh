# Loads the driver, then waits for $hfis ports to reach $goal_state. Sourced by init.sh.

report stage Loading hfi1
if [ -n "$module_parameters" ]; then
    echo "options hfi1 $module_parameters" > /etc/modprobe.d/hfi1-sim.conf
fi
must /usr/sbin/modprobe -a ib_uverbs ib_umad
report probing
if [ -e $state/job/wanted-events.sh ]; then start_ftrace; else must /usr/sbin/modprobe hfi1; fi
report probed

# A port that is its own neighbour is out of the built-in manager's reach.
case $(cat /sys/module/hfi1/parameters/loopback) in
    1 | 2) goal_state=2 goal_name=Init ;;
esac

# Sets $ready to the number of ports that have reached the goal, and $states to a description of them all.
survey_ports() {
    found=0 ready=0 states=
    for device in /sys/class/infiniband/hfi1_*; do
        [ -d "$device" ] || continue
        IFS=': ' read -r number logical < "$device/ports/1/state"
        IFS=': ' read -r _ physical < "$device/ports/1/phys_state"
        found=$((found + 1))
        [ "$number" -ge "$goal_state" ] && ready=$((ready + 1))
        states="$states${states:+, }${device##*/} is $logical ($physical)"
    done
}

seconds_up() {
    IFS=. read -r now _ < /proc/uptime
}

# give_up REASON...: ends the boot, unless a fault may be the reason.
give_up() {
    $ports_may_fail || fail "$@"
    report stage "Starting the job although $*"
}

if [ "$hfis" -gt 0 ]; then
    # modprobe returns only when every probe has, so no HFI turns up later.
    survey_ports
    [ "$found" -ge "$hfis" ] || give_up "hfi1 took $found of the $hfis HFIs"
    report stage "Waiting for the ports to reach $goal_name"
    seconds_up
    deadline=$((now + port_wait_seconds))
    while survey_ports; [ "$ready" -lt "$found" ]; do
        seconds_up
        if [ "$now" -ge "$deadline" ]; then
            give_up "the ports did not reach $goal_name in $port_wait_seconds s: $states"
            break
        fi
        sleep 0.1
    done
fi
