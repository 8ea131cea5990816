#!/.hfi1-sim/busybox sh
# serve-requests.sh < CONTROL-PORT
#
# Carries out the host's requests from the start of the job to the end of the guest. control.rs describes them.

# shellcheck disable=SC3045 # Busybox has this option.
while read -r -d '' request rows columns; do
    case $request in
        close-stdout) killall stdout-relay ;;
        close-stderr) killall stderr-relay ;;
        end-trace) /.hfi1-sim/job/ftrace.sh drain ;;
        cut-trace) /.hfi1-sim/job/ftrace.sh stop ;;
        resize)
            echo "rows $rows columns $columns" > /.hfi1-sim/window
            stty -F /dev/pts/0 rows "$rows" columns "$columns"
            ;;
        power-off) poweroff -f -n ;;
        reset) echo b > /proc/sysrq-trigger ;;
    esac
done
