#!/.hfi1-sim/busybox sh
# serve-requests.sh <> CONTROL-PORT
#
# Carries out the host's requests from the start of the job to the end of the guest. control.rs describes them.

exec 3>&0

# shellcheck disable=SC3045 # Busybox has this option.
while read -r -d '' request rows columns; do
    case $request in
        close-stdout) killall stdout-relay ;;
        close-stderr) killall stderr-relay ;;
        end-trace) /.hfi1-sim/scripts/ftrace.sh drain ;;
        cut-trace) /.hfi1-sim/scripts/ftrace.sh stop ;;
        resize)
            echo "rows $rows columns $columns" > /.hfi1-sim/window
            stty -F /dev/pts/0 rows "$rows" columns "$columns"
            ;;
        start-agent)
            # The link gives the agent another name than a job's `killall hfi1-sim` would find.
            { /.hfi1-sim/exec-agent exec-agent < /dev/null > /dev/kmsg 2>&1 3>&-; echo agent-ended >&3; } &
            ;;
        power-off) poweroff -f -n ;;
        reset) echo b > /proc/sysrq-trigger ;;
    esac
done
