#!/bin/sh
# Runs a command on a guest of this run. As with ssh, a shell there reads the words, joined by spaces.

if [ $# -lt 1 ]; then
    echo 'usage: on NAME [COMMAND...]' >&2
    exit 255
fi
name=$1
shift
if [ "$name" = "$(hostname)" ]; then
    cd || exit
    exec sh -c "${*:-exec sh}"
elif [ -S "/run/on/$name" ]; then
    exec ssh -- "$name" "$@"
fi
reachable=$(hostname)
for socket in /run/on/*; do
    if [ -S "$socket" ]; then reachable="$reachable ${socket##*/}"; fi
done
echo "on: cannot reach '$name'; from here there is: $reachable" >&2
exit 255
