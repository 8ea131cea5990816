# For --time-scale 10000, at which the link carries 1.25 MB/s.

# rises COUNTER COMMAND...: fails unless the command raises that counter of the driver on hfi1_1.
rises() {
    counter=/sys/class/infiniband/hfi1_1/$1
    shift
    before=$(cat "$counter")
    "$@"
    # The kernel keeps a counter's value for 10 ms.
    sleep 0.1
    echo "${counter##*/} rose by $(($(cat "$counter") - before))"
    [ "$(cat "$counter")" -gt "$before" ]
}

hfi1-sim verbs-check

# A kernel send context has 18 blocks, so a sender of small packets must wait for credits.
rises hw_counters/PioWait pair ib_write_bw -F -n 200 -s 128

# 6 MiB at once take more descriptors than an engine's ring has.
rises ports/1/hw_counters/DmaWait pair ib_write_bw -F -u 22 -n 96 -s 65536

# Closing a user context drains it.
psm2 -I 5 -S 16384

if dmesg | grep -e 'bouncing link' -e 'timeout waiting'; then
    exit 1
fi
