# shellcheck shell=sh
# Senders wait for credits and descriptors, and receivers overflow.
# shellcheck source=harness/smoke/steps/common.sh
. /usr/share/hfi1-sim/steps/common.sh

# Small rings and queues. Receivers drop what they have no room for, and tails and heads come by DMA.
start_with cap_mask=0x4c0910ac8df sdma_descq_cnt=64 rcvhdrcnt=64 eager_buffer_size=262144
rises PioWait 1 under withhold-credits,hfi=1,after-packets=20,for=200ms pair ib_write_bw -F -n 200 -s 128
rises DmaWait 1 under slow-engine,by=$((200 * SLOWNESS))us check transfers many_queue_pairs_share_the_engines
check transfers many_queue_pairs_share_the_engines destroying_a_busy_queue_pair_ends_its_wait
need_ipoib
ping -c 1 10.0.0.2
# Sends more datagrams than the ring of an engine holds.
flood() {
    python3 -c 'import socket
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.setsockopt(socket.SOL_SOCKET, 32, 1 << 24) # SO_SNDBUFFORCE
for _ in range(600): udp.sendto(bytes(1900), ("10.0.0.2", 9))'
}
# The namespace is new, and counts datagrams that no socket takes. The queueing discipline may drop some.
flood_arrives() {
    flood
    comes_to_print '^Udp: [0-9]+ [1-9][0-9]{2,} ' far cat /proc/net/snmp
}
flood_times_out() {
    flood
    await_message 'timeout txq'
}
under slow-engine,hfi=0,by=$((500 * SLOWNESS))us flood_arrives
dmesg --clear
under pause-engine,hfi=0 flood_times_out
ping -c 1 -w 20 10.0.0.2
