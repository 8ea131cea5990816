# Process 1 of the guest, under a static busybox whose applets come before the PATH.
#
# It decides nothing. The host drives the boot (boot.rs) with requests on the control port (control.rs), each ended by
# a NUL. The other scripts are separate programs, which inherit PATH and take all else as arguments.

export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
scripts=/.hfi1-sim/scripts

# bytes_sent STREAM: prints how many bytes its relay has copied. A relay that was killed leaves no count.
bytes_sent() {
    while read -r count unit _; do
        case $unit in byte | bytes) echo "$count"; return ;; esac
    done < "/.hfi1-sim/$1.count"
    echo 0
}

# shellcheck disable=SC3045 # Busybox has this option.
ulimit -l unlimited
# The OOM killer must not take the processes that carry the job's output. run-job.sh undoes this for the job.
echo -1000 > /proc/self/oom_score_adj

# Virtio ports get their names a moment after the probe.
until control=$(grep -lsx control /sys/class/virtio-ports/*/name); do sleep 0.05; done
control=${control%/name}
exec 3<> "/dev/${control##*/}"
echo ready >&3

# Each `run COMMAND...` is answered with the command's output and its exit code, until `start-job ARGUMENT...` comes.
# shellcheck disable=SC3045 # Busybox has this option.
while IFS= read -r -d '' request <&3 && [ "${request%% *}" = run ]; do
    eval "${request#* }" < /dev/null >&3 2>&3 3>&-
    printf '\ndone %s\n' $? >&3
done
eval "set -- ${request#* }"

# From here on, the shells' remarks on killed processes would only clutter the kernel's log.
exec 2> /dev/null
$scripts/serve-requests.sh <&3 3>&- &

# A virtio port can be opened only once, which would break `> /dev/stderr`. So the job gets pipes to relays.
# shellcheck disable=SC3001 # Busybox has process substitution. A pipeline would wait for the input to end.
exec < <($scripts/relay.sh stdin if)
{
    $scripts/run-job.sh "$@" 2>&1 >&4 4>&- | $scripts/relay.sh stderr of 4>&-
} 4>&1 | $scripts/relay.sh stdout of
echo "sent $(bytes_sent stdout) $(bytes_sent stderr)" >&3

# Process 1 must not exit, or the kernel panics.
while true; do sleep 60; done
