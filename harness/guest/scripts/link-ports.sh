#!/.hfi1-sim/busybox sh
# link-ports.sh NAME...
#
# Links each named virtio port into /.hfi1-sim/ports, once a port has that name.
set -e

link_port() {
    while true; do
        for port in /sys/class/virtio-ports/*; do
            if read -r name 2> /dev/null < "$port/name" && [ "$name" = "$1" ]; then
                ln -s "/dev/${port##*/}" "/.hfi1-sim/ports/$1"
                return
            fi
        done
        sleep 0.05
    done
}

for wanted; do
    link_port "$wanted"
done
