# shellcheck shell=sh
# The job of guest.sh: perftest through the twin and through Soft-RoCE, in turns. It prints WORK, SIDE and a figure.
set -e
# shellcheck source=harness/smoke/prelude.sh
. /usr/share/hfi1-sim/prelude.sh

modprobe -a veth rdma_rxe
ip link add veth0 mtu 9000 type veth peer name veth1 mtu 9000
for n in 0 1; do
    echo 1 > /proc/sys/net/ipv4/conf/veth$n/accept_local
    ip address add 10.0.0.$((n + 1))/24 dev veth$n
    ip link set veth$n up
    rdma link add rxe$n type rxe netdev veth$n
done

# figure SERVER CLIENT COMMAND...: the command's figure in $column. perftest prints 0 when a busy host has
# spoilt the calibration of its clock, and is then run again.
figure() {
    server=$1 client=$2
    shift 2
    for _ in 1 2 3; do
        "$@" -F -d "$server" > /dev/null &
        await_listener 18515
        value=$("$@" -F -d "$client" 127.0.0.1 | awk "/^ *[0-9]+ +[0-9]+ / && \$$column > 0 { print \$$column }")
        wait
        [ -z "$value" ] || break
    done
    echo "${value:?}"
}

# measure WORK COLUMN COMMAND...
measure() {
    work=$1 column=$2
    shift 2
    twin=$(figure hfi1_0 hfi1_1 "$@")
    baseline=$(figure rxe0 rxe1 "$@" -x 1)
    printf '%s\n' "$work twin $twin" "$work baseline $baseline"
}

for _ in $(seq "$1"); do
    measure ib_write_bw,64KiB,MiB/s 4 ib_write_bw -s 65536 -D 4
    measure ib_write_bw,8B,Mpps 5 ib_write_bw -s 8 -D 4
    measure ib_send_lat,8B,us 5 ib_send_lat -e -s 8 -n 1000
done
