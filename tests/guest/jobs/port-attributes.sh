#!/bin/sh
# Prints all that a manager has set, as hfi1_1 sees it: of that HFI, of its switch and of the other one. Addresses are
# left out, since each manager has its own order.
set -e
# shellcheck source=/dev/null
. /usr/share/hfi1-sim/prelude.sh

show() {
    title=$1 kinds=$2
    shift 2
    for kind in $kinds; do
        opasmaquery -h 2 -o "$kind" "$@" > /tmp/attribute
        sed -E "s/(BaseLID|SMLID|LinearFDBTop): *0x0*[1-9a-f][0-9a-f]*/\1: some/g; s/^/$title $kind: /" /tmp/attribute
    done
}

of_a_port='portinfo pkey scvlt scvlnt vlarb bfrctrl'
show hfi "$of_a_port slsc scsl hficongset"
show switch 'swinfo slsc scsl' 1
show 'port 0' 'portinfo pkey scvlt' -m 0 1
show 'port to the HFI' "$of_a_port" -m 5 1
show 'port to the other switch' "$of_a_port" -m 41 1
show 'port of the other switch' portinfo -m 48 1 42

cd /sys/class/infiniband/hfi1_1/ports/1
grep . rate lid_mask_count sm_sl gids/0 pkeys/? sl2sc/? sc2vl/? vl2mtu/*
ibv_devinfo -v -d hfi1_1 | grep -v '_lid:\|0006:6a00'

# A program that asks for an SL that is not in use is refused at once.
ibv_rc_pingpong -d hfi1_0 -l 14 > /dev/null 2>&1 &
await_listener 18515
timeout 60 ibv_rc_pingpong -d hfi1_1 -l 14 127.0.0.1 > /dev/null 2>&1 || echo "verbs on SL 14: $?"
wait $! || true
export PSM2_DEVICES=self,hfi HFI_NO_CPUAFFINITY=1 HFI_SL=1 HFI_UNIT=0
timeout 60 fi_pingpong -p psm2 -e rdm > /dev/null 2>&1 &
await_listener 47592
HFI_UNIT=1 timeout 60 fi_pingpong -p psm2 -e rdm 127.0.0.1 > /dev/null 2>&1 || true
wait $! || echo "PSM2 on SL 1: $?"

ipoib_up
grep . /sys/class/net/ib0/mtu /sys/class/net/ib0/broadcast /sys/class/net/ib0/pkey
