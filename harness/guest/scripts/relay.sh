#!/.hfi1-sim/busybox sh
# relay.sh PORT if|of
#
# Copies a virtio port to standard output (if), or standard input to the port (of). At the end, dd leaves its count of
# bytes in /.hfi1-sim/PORT.count.

exec "/.hfi1-sim/$1-relay" bs=32K "$2=/.hfi1-sim/ports/$1" 2> "/.hfi1-sim/$1.count"
