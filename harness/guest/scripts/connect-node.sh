#!/.hfi1-sim/busybox sh
# connect-node.sh NAME
#
# Connects to the sshd of another guest, once that is up. The connection takes up the serial line to that guest, and
# every later ssh shares it through a socket in /run/on.
set -e

mkdir -p /run/on
# The relay has another name than cat's, for the sake of jobs that run killall.
relay=/.hfi1-sim/$1-line
cp /usr/bin/cat "$relay"
proxy="sh -c 'exec 4<> /.hfi1-sim/ports/$1; $relay <&4 & exec $relay >&4'"
# The connection outlives this script, so it must not hold the script's output.
ssh -M -N -f -o "ProxyCommand=$proxy" "$1" > "/run/on-$1.log" 2>&1 && exit
cat "/run/on-$1.log"
exit 1
