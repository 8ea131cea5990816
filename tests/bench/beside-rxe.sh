# A job for `hfi1-sim run --share . --script`: ib_write_bw at 64 KiB through the twin and through Soft-RoCE, in turns.
set -e
. harness/smoke/prelude.sh

modprobe -a veth rdma_rxe
ip link add veth0 mtu 9000 type veth peer name veth1 mtu 9000
for n in 0 1; do
    echo 1 > /proc/sys/net/ipv4/conf/veth$n/accept_local
    ip address add 10.0.0.$((n + 1))/24 dev veth$n
    ip link set veth$n up
    rdma link add rxe$n type rxe netdev veth$n
done

# measure SERVER CLIENT OPTION...
measure() {
    server=$1 client=$2
    shift 2
    ib_write_bw -F -s 65536 -D 4 -d "$server" "$@" > /dev/null &
    await_listener 18515
    ib_write_bw -F -s 65536 -D 4 -d "$client" "$@" 127.0.0.1 | awk -v name="$client" '$1 == 65536 { print name, $4, "MiB/s" }'
    wait
}

for _ in 1 2 3; do
    measure hfi1_0 hfi1_1
    measure rxe0 rxe1 -x 1
done
