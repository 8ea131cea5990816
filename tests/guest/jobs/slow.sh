# shellcheck shell=sh
# For --time-scale 10000, at which the link carries 1.25 MB/s.

hfi1-sim verbs-check --transport ud

# A kernel send context has 18 blocks, so a sender of small packets must wait for credits again and again.
rises PioWait 25 pair ib_write_bw -F -n 200 -s 128

# 6 MiB at once take more descriptors than an engine's ring has.
rises DmaWait 1 pair ib_write_bw -F -u 22 -n 96 -s 65536

# Closing a user context drains it.
psm2 -I 5 -S 16384

if dmesg | grep -e 'bouncing link' -e 'timeout waiting'; then
    exit 1
fi
