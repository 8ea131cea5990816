# For --time-scale 10000, at which the link carries 1.25 MB/s.

# rises COUNTER LEAST COMMAND...: fails unless the command raises that counter of hfi1_1's driver by so much.
rises() {
    counter=/sys/class/infiniband/hfi1_1/$1
    least=$2
    shift 2
    before=$(cat "$counter")
    "$@"
    # The kernel keeps a counter's value for 10 ms.
    sleep 0.1
    rise=$(($(cat "$counter") - before))
    echo "${counter##*/} rose by $rise"
    [ "$rise" -ge "$least" ]
}

hfi1-sim verbs-check --transport ud

# A kernel send context has 18 blocks, so a sender of small packets must wait for credits again and again.
rises hw_counters/PioWait 25 pair ib_write_bw -F -n 200 -s 128

# 6 MiB at once take more descriptors than an engine's ring has.
rises ports/1/hw_counters/DmaWait 1 pair ib_write_bw -F -u 22 -n 96 -s 65536

# Closing a user context drains it.
psm2 -I 5 -S 16384

if dmesg | grep -e 'bouncing link' -e 'timeout waiting'; then
    exit 1
fi
