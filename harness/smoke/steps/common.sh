# shellcheck shell=sh
# What the longer steps share. Each of them begins by reading this file.

# shellcheck source=harness/smoke/prelude.sh
. /usr/share/hfi1-sim/prelude.sh

# Python's programs import each other from here, and the folder may be read-only.
steps=/usr/share/hfi1-sim/steps
export PYTHONDONTWRITEBYTECODE=1

# How many times slower than usual an emulated CPU runs this kernel. Delays that must outlast the guest grow with it.
export SLOWNESS=1
[ ! -e /proc/lockdep_stats ] || SLOWNESS=16

# The driver's default features, with AHG for the kernel and for processes, OPFN and TID RDMA.
# shellcheck disable=SC2034 # The steps use it.
with_tid_rdma=cap_mask=0x4c09409cbbe

# load_with PARAMETER...: reloads the driver, unless an earlier step has left it with these parameters.
load_with() {
    [ "$(cat /run/hfi1-parameters 2> /dev/null)" != "$*" ] || return 0
    echo reloading > /run/hfi1-parameters
    reload "$@"
    echo "$*" > /run/hfi1-parameters
}

# start_with PARAMETER...: the same, and waits for the ports.
start_with() {
    load_with "$@"
    await_ports
}

start_with_defaults() {
    # shellcheck disable=SC2119 # The defaults are no parameters.
    load_with
    await_ports
}

# check PROGRAM CHECK...: runs these checks of one of the Python programs.
check() {
    program=$1
    shift
    python3 "$steps/$program.py" "$@"
}

# under FAULT COMMAND...: runs the command while the fault is set, and fails unless it has fired.
under() {
    (
        number=$(hfi1-sim fault "$1" | cut -d ' ' -f 2)
        trap 'hfi1-sim fault clear "$number" > /dev/null' EXIT
        shift
        "$@"
        hfi1-sim fault show | grep "^fault $number .*fired: [1-9]"
    )
}

# logs TEXT COMMAND...: runs the command, and waits until the kernel has logged the text.
logs() {
    dmesg --clear
    (shift && "$@")
    await_message "$1"
}

# provoke TEXT FAULT...: sets the faults, and waits until the kernel has logged the text.
provoke() {
    text=$1
    shift
    logs "$text" hfi1-sim fault "$@" > /dev/null
}

# prints PATTERN COMMAND...: fails unless the command prints a line that matches the extended regular expression.
prints() {
    pattern=$1
    shift
    "$@" > /tmp/printed
    grep -aE -m 1 -e "$pattern" /tmp/printed || { echo "$* has not printed '$pattern':"; head -n 40 /tmp/printed; return 1; }
}

# comes_to_print PATTERN COMMAND...: the same, but repeats the command for some time.
comes_to_print() {
    for _ in $(seq 100); do
        prints "$@" > /dev/null && return
        sleep 0.2
    done
    prints "$@"
}

# Sends checked messages both ways, by PIO and by SDMA.
traffic() {
    pair ibv_rc_pingpong -c -n 4 -s 32768 > /tmp/traffic 2>&1
    if grep 'invalid data' /tmp/traffic /tmp/server.log; then return 1; fi
}

# Waits until the ports have left Active and are back, for a link that is about to bounce.
await_bounce() {
    await_message 'new ACTIVE'
    await_ports
}

# Mounts debugfs, if it is not there yet.
need_debugfs() {
    [ -e /sys/kernel/debug/hfi1 ] || mount -t debugfs debugfs /sys/kernel/debug
}
