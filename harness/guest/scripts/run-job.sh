# Runs the job, delivers all its output and powers off. Sourced by init.sh.
#
# A virtio port can be opened only once, which would break `> /dev/stderr`. So the job gets pipes, and dd
# relays them and counts the bytes. It goes by another name to survive the job's `killall dd`.

mkfifo $state/stdin $state/stdout $state/stderr
ln -s /usr/bin/dd $state/relay

find_port stdin
$state/relay bs=32K if="$port" > $state/stdin 2> /dev/null &
find_port stdout
$state/relay bs=32K of="$port" < $state/stdout 2> $state/stdout.count &
stdout_relay=$!
find_port stderr
$state/relay bs=32K of="$port" < $state/stderr 2> $state/stderr.count &
stderr_relay=$!

while read -r request; do
    case $request in
        close-stdout) kill $stdout_relay ;;
        close-stderr) kill $stderr_relay ;;
        power-off) poweroff -f -n ;;
    esac
done <&3 2> /dev/null &

# A cgroup holds whatever the job leaves behind, however it detaches itself.
must mkdir /sys/fs/cgroup/job
report started
(
    echo 0 > /sys/fs/cgroup/job/cgroup.procs
    cd "$working_folder"
    exec setsid env -i PATH="$PATH" HOME=/root USER=root LOGNAME=root TERM="$terminal_type" \
        /bin/sh $state/job/job.sh
) < $state/stdin > $state/stdout 2> $state/stderr 3>&-
report exited $?

echo 1 > /sys/fs/cgroup/job/cgroup.kill
wait $stdout_relay $stderr_relay

# A relay that the host had closed leaves no count.
bytes_sent() {
    awk '$2 ~ /^bytes?$/ { count = $1 } END { print count ? count : 0 }' "$state/$1.count"
}
report sent "$(bytes_sent stdout)" "$(bytes_sent stderr)"
while true; do sleep 60; done
