#!/.hfi1-sim/busybox sh
# run-job.sh FOLDER TERM MODULE... 3> CONTROL-PORT
#
# Runs job.sh in FOLDER on this script's standard streams, reports on it to the host, and kills what it leaves behind.
# The MODULEs are the rebuilt ones, of which the host wants to know whether they are loaded.

folder=$1
terminal_type=$2
shift 2

# The job's standard error moves to descriptor 4, so that this shell's own remarks do not end up in it.
exec 4>&2 2> /dev/null

report() {
    echo "$*" >&3
}

# report_loaded MODULE...
report_loaded() {
    for module; do
        if [ -e "/sys/module/$module/initstate" ]; then
            report module "$module" "$(cat "/sys/module/$module/srcversion")"
        fi
    done
}

report_loaded "$@"
report started
(exec setsid /.hfi1-sim/scripts/enter-job.sh "$folder" "$terminal_type" /bin/sh /.hfi1-sim/job/job.sh 2>&4 3>&- 4>&-)
code=$?
report_loaded "$@"
# The shell's own read would get only the first digit, as a sysctl cannot be read byte by byte.
report taint "$(cat /proc/sys/kernel/tainted)"
# The scanner of kernel reports looks for this mark. At the lowest priority, it arrives only if all other messages do.
echo '<15>hfi1-sim: the job has ended' > /dev/kmsg
report exited $code

echo 1 > /sys/fs/cgroup/job/cgroup.kill && exit
# Linux 5.10 has no cgroup.kill. The second round gets the child of a fork that was under way.
echo 1 > /sys/fs/cgroup/job/cgroup.freeze
for _ in 1 2; do
    # shellcheck disable=SC2046 # Each process ID is a word.
    kill -9 $(find /sys/fs/cgroup/job -name cgroup.procs -exec cat {} +)
done
