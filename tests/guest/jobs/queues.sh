# shellcheck shell=sh
# For --clock virtual, where queues fill without a time scale. A process that waits for events costs no wall time.

# flood ARGUMENT...: sends from hfi1_1 to hfi1_0 in the background, and gives that a second.
flood() {
    ib_send_bw -F -e -N -d hfi1_0 "$@" > /dev/null 2>&1 &
    await_listener 18515
    ib_send_bw -F -e -N -d hfi1_1 "$@" 127.0.0.1 > /dev/null 2>&1 &
    sleep 1
}

hfi1-sim fault slow-engine,by=20us,hfi=1
rises DmaWait 1 flood -n 200 -s 65536
hfi1-sim fault clear
wait

# Without its interrupt the receiver stops. Its header queue fills, then the link, and then the sender's PIO ring.
hfi1-sim fault lose-interrupt,hfi=0,rate=100%
rises PioWait 1 flood -c UC -n 8000 -s 128
hfi1-sim status | grep 'waits for'
# The switch discards what it has for a port that is down, so the sender can end.
hfi1-sim fault link-down,hfi=0
killall ib_send_bw
wait
