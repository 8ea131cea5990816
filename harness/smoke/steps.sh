# shellcheck shell=sh
# Runs steps, between the marks that transcript.rs reads.

# A kernel with KASAN, on an emulated CPU, needs a good part of this.
step_seconds=600

step() {
    echo "@@ begin $(hfi1-sim status --json)"
    # In a file, so that a process which a failed step leaves behind writes into no other's output.
    log=$(mktemp)
    timeout --verbose -k 10 $step_seconds sh -ec ". /usr/share/hfi1-sim/prelude.sh; $1" > "$log" 2>&1 < /dev/null
    code=$?
    cat "$log"
    printf '\n@@ end %s %s\n' $code "$(hfi1-sim status --json)"
}

# The kernel's log is to show each leak, and not only count them.
kmemleak=/sys/module/kmemleak/parameters/verbose
[ ! -e $kmemleak ] || echo 1 > $kmemleak

# By itself kmemleak scans only every ten minutes. It reports an object that is 5 s old, and unchanged since the last scan.
scan_for_leaks() {
    [ -e $kmemleak ] || return 0
    mountpoint -q /sys/kernel/debug || mount -t debugfs debugfs /sys/kernel/debug
    sleep 5
    # A kmemleak that is turned off takes no commands.
    for _ in 1 2; do echo scan 2> /dev/null > /sys/kernel/debug/kmemleak || return 0; done
}

echo "@@ versions Linux $(uname -r) and the user space of Debian $(cat /etc/debian_version)"
