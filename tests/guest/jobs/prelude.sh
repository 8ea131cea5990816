# Waits until something in this network namespace listens on TCP port $1.
await_listener() {
    for _ in $(seq 300); do
        [ -n "$(ss -Hltn "sport = :$1")" ] && return
        sleep 0.1
    done
    echo "nothing listens on port $1" >&2
    return 1
}

# pair TOOL ARGUMENT...: a server of rdma-core or perftest on hfi1_0, and its client on hfi1_1.
pair() {
    echo "== $*"
    "$@" -d hfi1_0 > /tmp/server.log &
    server=$!
    await_listener 18515
    "$@" -d hfi1_1 127.0.0.1
    wait $server
}

# psm2 ARGUMENT...: libfabric's ping-pong over PSM2 between the two HFIs, with its data checked.
psm2() {
    echo "== psm2 $*"
    export PSM2_DEVICES=self,hfi HFI_NO_CPUAFFINITY=1
    HFI_UNIT=0 fi_pingpong -p psm2 -e rdm -c "$@" > /tmp/server.log &
    server=$!
    await_listener 47592
    HFI_UNIT=1 fi_pingpong -p psm2 -e rdm -c "$@" 127.0.0.1
    wait $server
}

# Gives ib0 10.0.0.1, and ib1 10.0.0.2 in the namespace "far", so that IP between them cannot take a short cut.
ipoib_up() {
    modprobe ib_ipoib
    ip netns add far
    ip link set ib1 netns far
    ip address add 10.0.0.1/24 dev ib0
    ip -n far address add 10.0.0.2/24 dev ib1
    ip link set ib0 up
    ip -n far link set ib1 up
    for _ in $(seq 30); do
        ping -c 1 -W 1 10.0.0.2 > /dev/null && return
    done
    echo "IPoIB carries no ping" >&2
    return 1
}

# Waits until every port is in the given state, by default ACTIVE.
await_ports() {
    for _ in $(seq 600); do
        grep -qv "${1:-ACTIVE}" /sys/class/infiniband/hfi1_*/ports/1/state || return 0
        sleep 0.1
    done
    grep . /sys/class/infiniband/hfi1_*/ports/1/state >&2
    return 1
}
