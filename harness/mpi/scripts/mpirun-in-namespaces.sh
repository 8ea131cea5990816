#!/bin/sh
# mpirun-in-namespaces.sh MACHINES ARGUMENT...
#
# Runs Open MPI's mpirun over TCP, with a rank on each of so many machines. They are the network namespaces m0, m1 and so
# on, on a bridge that leads nowhere else. So the cache must already have all that the guests need.
set -eu

if [ -z "${IN_NAMESPACES-}" ]; then
    IN_NAMESPACES=1 exec unshare --user --map-root-user --mount --net "$0" "$@"
fi
machines=$1
shift

PATH=$PATH:/usr/sbin:/sbin
mount -t tmpfs none /run
echo '127.0.0.1 localhost' > /run/hosts
mount --bind /run/hosts /etc/hosts
# The bridge outlasts this shell only in a namespace with a name.
ip netns attach bridge $$
ip link add bridge up type bridge
hosts=
for number in $(seq 0 $((machines - 1))); do
    name=m$number address=192.0.2.$((number + 1))
    ip netns add "$name"
    ip link add "$name" up master bridge type veth peer name eth0 netns "$name"
    ip -n "$name" address add "$address/24" dev eth0
    ip -n "$name" link set eth0 up
    ip -n "$name" link set lo up
    echo "$address $name" >> /run/hosts
    hosts=${hosts:+$hosts,}$name
done
# Open MPI ignores an interface until the kernel has noticed its carrier.
while ip -all netns exec ip -brief link show up | grep -q ' DOWN '; do sleep 0.1; done

# This takes the place of ssh.
agent=$(dirname "$(realpath "$0")")/enter-namespace.sh
ln -s "$agent" /run/enter
export OMPI_MCA_plm_rsh_agent=/run/enter PRTE_MCA_plm_ssh_agent=/run/enter
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 XDG_RUNTIME_DIR=/run
# shellcheck disable=SC2016 # The inner shell expands it.
exec ip netns exec m0 unshare --uts sh -c 'hostname m0; exec "$@"' sh \
    mpirun --host "$hosts" --mca pml ob1 --mca btl self,tcp "$@"
