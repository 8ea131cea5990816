#!/.hfi1-sim/busybox sh
# enter-job.sh FOLDER TERM COMMAND...
#
# Becomes COMMAND, in FOLDER and in the job's cgroup and environment. The job itself starts so, as does each exec.

# A cgroup holds whatever the job leaves behind, however that detaches itself.
echo 0 > /sys/fs/cgroup/job/cgroup.procs
echo 0 > /proc/self/oom_score_adj
cd "$1" || exit
terminal_type=$2
shift 2
# The agent of exec runs in the background, and so would pass on that it ignores SIGINT. Busybox's env cannot undo that.
# shellcheck disable=SC2016 # The next shell expands it.
exec /usr/bin/env --default-signal -i PATH="$PATH" HOME=/root USER=root LOGNAME=root TERM="$terminal_type" \
    /bin/sh -c '. /.hfi1-sim/job/environment.sh; exec "$@"' sh "$@"
