# shellcheck shell=sh
# Shell functions that make traffic. Every guest has this file at /usr/share/hfi1-sim/prelude.sh.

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
    timeout 120 "$@" -d hfi1_0 > /tmp/server.log &
    server=$!
    await_listener 18515
    timeout 120 "$@" -d hfi1_1 127.0.0.1
    wait $server
}

# across TOOL ARGUMENT...: the same with the server in n1 and its client here, for --nodes.
across() {
    echo "== $*"
    on n1 timeout 120 "$@" > /tmp/server.log &
    server=$!
    on n1 '. /usr/share/hfi1-sim/prelude.sh; await_listener 18515' < /dev/null
    timeout 120 "$@" n1
    wait $server
}

# psm2 ARGUMENT...: libfabric's ping-pong over PSM2 between the two HFIs, with its data checked.
psm2() {
    echo "== psm2 $*"
    export PSM2_DEVICES=self,hfi HFI_NO_CPUAFFINITY=1
    HFI_UNIT=0 timeout 120 fi_pingpong -p psm2 -e rdm -c "$@" > /tmp/server.log &
    server=$!
    await_listener 47592
    HFI_UNIT=1 timeout 120 fi_pingpong -p psm2 -e rdm -c "$@" 127.0.0.1
    wait $server
}

# Runs a command, or one of these functions, in the namespace of ib1.
far() {
    ip netns exec far sh -ec '. /usr/share/hfi1-sim/prelude.sh; "$@"' sh "$@"
}

# Gives ib0 10.0.0.1, and ib1 10.0.0.2 in the namespace "far", so that IP between them cannot take a short cut.
ipoib_up() {
    modprobe ib_ipoib
    ip netns add far
    # Left alone, IPv6 would send packets of its own at any time.
    if [ -d /proc/sys/net/ipv6 ]; then
        echo 1 > /proc/sys/net/ipv6/conf/all/disable_ipv6
        ip netns exec far sh -c 'echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6'
    fi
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

# Runs ipoib_up, unless that has been done since the driver was loaded.
need_ipoib() {
    ip -n far link show ib1 > /dev/null 2>&1 && return
    # A reload has left the namespace empty.
    [ ! -e /run/netns/far ] || ip netns delete far
    ipoib_up
}

# Waits until every port is in the given state, by default ACTIVE.
await_ports() {
    ls /sys/class/infiniband/hfi1_* > /dev/null
    for _ in $(seq 600); do
        grep -qv "${1:-ACTIVE}" /sys/class/infiniband/hfi1_*/ports/1/state || return 0
        sleep 0.1
    done
    grep . /sys/class/infiniband/hfi1_*/ports/1/state >&2
    return 1
}

# mpi ARGUMENT...: mpirun, with nothing but PSM2 to carry its messages and no shared memory between ranks.
mpi() {
    mpirun --allow-run-as-root --oversubscribe --bind-to none --mca pml cm --mca mtl psm2 --mca btl self \
        -x PSM2_DEVICES=self,hfi -x HFI_NO_CPUAFFINITY=1 "$@"
}

# mpi_on_both_hfis RANKS COMMAND...: even ranks on hfi1_0 and odd ones on hfi1_1.
mpi_on_both_hfis() {
    ranks=$1
    shift
    # shellcheck disable=SC2016 # Each rank's shell expands it.
    mpi -np "$ranks" -x PSM2_HFI_LOOPBACK=1 sh -c 'HFI_UNIT=$((OMPI_COMM_WORLD_RANK % 2)) exec "$@"' sh "$@"
}

# with_opx COMMAND...: runs a command or one of these functions with the libfabric of --opx, and no shared memory.
with_opx() {
    [ -d /opt/opx ] || { echo "this guest has no OPX; give run the option --opx" >&2; return 1; }
    (export LD_LIBRARY_PATH=/opt/opx/lib PATH="/opt/opx/bin:$PATH" FI_OPX_SHM_ENABLE=0 && "$@")
}

# fabtest PROGRAM ARGUMENT...: one of fabtests over OPX, with its server on hfi1_0 and its client on hfi1_1.
fabtest() {
    echo "== $*"
    with_opx env FI_OPX_HFI_SELECT=0 timeout 120 "$@" -p opx -E > /tmp/server.log &
    server=$!
    await_listener 3000
    with_opx env FI_OPX_HFI_SELECT=1 timeout 120 "$@" -p opx -E 127.0.0.1
    wait $server
}

# mpi_opx ARGUMENT...: mpirun, with nothing but OPX to carry its messages.
mpi_opx() {
    with_opx mpirun --allow-run-as-root --oversubscribe --bind-to none --mca pml cm --mca mtl ofi --mca btl self \
        --mca opal_common_ofi_provider_include opx -x LD_LIBRARY_PATH -x FI_OPX_SHM_ENABLE "$@"
}

need_configfs() {
    modprobe configfs
    grep -q configfs /proc/mounts || mount -t configfs configfs /sys/kernel/config
}

# nvme_serve ADDRESS: exports 64 MiB of memory by NVMe over RDMA, as the subsystem "ram".
nvme_serve() {
    need_configfs
    modprobe nvmet-rdma
    modprobe brd rd_size=65536
    subsystem=/sys/kernel/config/nvmet/subsystems/ram port=/sys/kernel/config/nvmet/ports/1
    mkdir $subsystem $subsystem/namespaces/1 $port
    echo 1 > $subsystem/attr_allow_any_host
    echo /dev/ram0 > $subsystem/namespaces/1/device_path
    echo 1 > $subsystem/namespaces/1/enable
    for setting in trtype=rdma adrfam=ipv4 "traddr=$1" trsvcid=4420; do
        echo "${setting#*=}" > "$port/addr_${setting%=*}"
    done
    ln -s $subsystem $port/subsystems/ram
}

# Prints the GUID of the port of hfi1_0.
port_guid() {
    cut -d : -f 5- /sys/class/infiniband/hfi1_0/ports/1/gids/0
}

# srp_serve GUID: exports 64 MiB of memory by SRP to the port with that GUID, and prints what its add_target takes.
srp_serve() {
    need_configfs
    modprobe ib_srpt
    disk=/sys/kernel/config/target/core/rd_mcp_0/ram group=/sys/kernel/config/target/srpt/$(port_guid)/tpgt_1
    mkdir -p $disk "$group/lun/lun_0" "$group/acls/$1/lun_0"
    echo rd_pages=16384 > $disk/control
    echo 1 > $disk/enable
    ln -s $disk "$group/lun/lun_0/ram"
    ln -s "$group/lun/lun_0" "$group/acls/$1/lun_0/ram"
    echo 1 > "$group/enable"
    id=$(port_guid | tr -d :)
    echo "id_ext=$id,ioc_guid=$id,service_id=$id,dgid=fe80000000000000$id,pkey=8001"
}

# srp_attach NODE: has that guest serve a disk, and waits until it is /dev/sda here.
srp_attach() {
    target=$(on "$1" "set -e; . /usr/share/hfi1-sim/prelude.sh; srp_serve $(port_guid)")
    modprobe ib_srp reconnect_delay=1
    modprobe sd_mod
    echo "$target" > /sys/class/infiniband_srp/srp-hfi1_0-1/add_target
    await_disk /dev/sda
}

await_disk() {
    for _ in $(seq 300); do
        [ -b "$1" ] && return
        sleep 0.1
    done
    echo "there is no disk $1" >&2
    return 1
}

# verify_disk DEVICE: has fio overwrite its first 16 MiB in random pieces, and read them back.
verify_disk() {
    await_disk "$1"
    fio --name=verify --filename="$1" --size=16M --rw=randwrite --bsrange=4k-256k --direct=1 --ioengine=libaio \
        --iodepth=4 --verify=crc32c --verify_fatal=1 --verify_state_save=0
}

# nfs_serve [OPTION...]: exports /export over RDMA. The options are those of rpc.nfsd.
nfs_serve() {
    modprobe -a nfsd rpcrdma
    mkdir -p /export /run/rpcbind /var/lib/nfs/v4recovery
    echo '_rpc:x:101:65534::/run/rpcbind:/usr/sbin/nologin' >> /etc/passwd
    rpcbind
    touch /var/lib/nfs/etab /var/lib/nfs/rmtab /etc/exports
    mount -t tmpfs tmpfs /export
    mount -t nfsd nfsd /proc/fs/nfsd
    exportfs -o rw,fsid=0,no_root_squash,insecure '*:/export'
    rpc.mountd --port 20048
    rpc.nfsd --rdma=20049 --grace-time 10 --lease-time 10 "$@" 2
}

# nfs_round_trip VERSION SERVER:PATH: writes random bytes, mounts again so that no cache answers, and compares.
nfs_round_trip() {
    head -c 5000003 /dev/urandom > /tmp/sent
    options=vers=$1,proto=rdma,port=20049,nolock
    [ "$1" != 3 ] || options=$options,mountproto=tcp,mountport=20048
    mount.nfs -o "$options" "$2" /mnt
    grep "vers=$1,.*proto=rdma" /proc/mounts
    cp /tmp/sent /mnt/file
    umount /mnt
    mount.nfs -o "$options" "$2" /mnt
    cmp /tmp/sent /mnt/file
    umount /mnt
}

# bounce HFI: takes its link down and waits until the port is Active again. Units count from 1 in opaportconfig.
bounce() {
    opaportconfig -h $(($1 + 1)) bounce
    await_ports ACTIVE
}

# reload PARAMETER...: unloads the driver and loads it again with these.
reload() {
    rmmod hfi1
    modprobe hfi1 "$@"
}

# Starts opa-fm on hfi1_0, with its stock settings.
start_opa_fm() {
    /usr/lib/opa-fm/runtime/sm -e sm_0 -X /etc/opa-fm/opafm.xml > /tmp/opa-fm.log 2>&1 &
}

# rises COUNTER LEAST COMMAND...: fails unless the command raises that counter of the driver by so much, in all HFIs.
rises() {
    name=$1 least=$2
    shift 2
    before=$(driver_count "$name")
    "$@"
    # The kernel keeps a counter's value for 10 ms.
    sleep 0.1
    rise=$(($(driver_count "$name") - before))
    echo "$name rose by $rise"
    [ "$rise" -ge "$least" ]
}

# driver_count COUNTER: prints the sum of that counter of the driver over all HFIs.
driver_count() {
    terms=$(cat /sys/class/infiniband/hfi1_*/hw_counters/"$1" /sys/class/infiniband/hfi1_*/ports/1/hw_counters/"$1" \
        2> /dev/null | sed 's/$/+/')
    echo $((${terms}0))
}

# Waits until the kernel has logged the text.
await_message() {
    for _ in $(seq 150); do
        dmesg | grep -qF "$1" && return
        sleep 0.2
    done
    echo "the kernel has not logged '$1'" >&2
    return 1
}

# probe N: has the driver probe the Nth HFI, from 1, and lets go of it first if it has it.
probe() {
    function=$(grep -lx PCI_ID=8086:24F0 /sys/bus/pci/devices/*/uevent | cut -d / -f 6 | sed -n "$1p")
    [ ! -e "/sys/bus/pci/drivers/hfi1/$function" ] || echo "$function" > /sys/bus/pci/drivers/hfi1/unbind
    echo "$function" > /sys/bus/pci/drivers_probe
}
