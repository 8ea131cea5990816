# Runs the job, delivers all its output and powers off. Sourced by init.sh.
#
# A virtio port can be opened only once, which would break `> /dev/stderr`. So the job gets pipes, and dd
# relays them and counts the bytes.

# A relay that was killed leaves no count.
bytes_sent() {
    awk '$2 ~ /^bytes?$/ { count = $1 } END { print count ? count : "0" }' "$state/$1.count"
}

report_rebuilt_modules() {
    for module in $rebuilt_modules; do
        [ -e "/sys/module/$module/initstate" ] && report module "$module" "$(cat "/sys/module/$module/srcversion")"
    done
}

# Linux 5.10 has no cgroup.kill. The second round gets the child of a fork that was under way.
kill_leftovers() {
    echo 1 > /sys/fs/cgroup/job/cgroup.freeze
    for _ in 1 2; do
        kill -9 $(find /sys/fs/cgroup/job -name cgroup.procs -exec cat {} +)
    done
}

# The job's standard output and standard error are on descriptors 4 and 5.
run_job() {
    report_rebuilt_modules
    report started
    (
        # A cgroup holds whatever the job leaves behind, however that detaches itself.
        echo 0 > /sys/fs/cgroup/job/cgroup.procs
        echo 0 > /proc/self/oom_score_adj
        cd "$working_folder"
        exec setsid env -i PATH="$PATH" HOME=/root USER=root LOGNAME=root TERM="$terminal_type" \
            /bin/sh $state/job/job.sh >&4 2>&5 3>&- 4>&- 5>&-
    )
    code=$?
    report_rebuilt_modules
    report taint "$(cat /proc/sys/kernel/tainted)"
    # console/reports.rs looks for this mark. At the lowest priority, it arrives only if all other messages do.
    echo '<15>hfi1-sim: the job has ended' > /dev/kmsg
    report exited $code
    kill_leftovers
}

echo "$window" > $state/window
while read -r request window; do
    case $request in
        close-stdout) killall stdout-relay ;;
        close-stderr) killall stderr-relay ;;
        end-trace) await_short_backlog; end_ftrace ;;
        cut-trace) end_ftrace ;;
        resize) echo "$window" > $state/window; stty -F /dev/pts/0 $window 2> /dev/null ;;
        power-off) if $abrupt_end; then echo b > /proc/sysrq-trigger; else poweroff -f -n; fi ;;
    esac
done <&3 &

must mkdir /sys/fs/cgroup/job
# From here on, this shell's remarks on killed processes would only clutter the kernel's log.
exec 2> /dev/null
exec < <(relay stdin if)
{ run_job 5>&1 | relay stderr of 4>&-; } 4>&1 | relay stdout of
report sent "$(bytes_sent stdout)" "$(bytes_sent stderr)"
await_the_end
