# shellcheck shell=sh
# Traffic into hfi1_0, which is on port 3 of the switch "left".

left=$(opaextractlids -q -F node:left | cut -d ';' -f 5)
streams=

# stream UNIT ARGUMENT...: sends from that HFI until end_streams.
stream() {
    unit=$1
    shift
    ib_send_bw -F -e -u 24 -s 65536 -n 5000 -t 16 -p "700$unit" -d hfi1_0 "$@" > /dev/null &
    streams="$streams $!"
    await_listener "700$unit"
    ib_send_bw -F -e -u 24 -s 65536 -n 5000 -t 16 -p "700$unit" -d "hfi1_$unit" "$@" 127.0.0.1 > /dev/null &
    streams="$streams $!"
}

end_streams() {
    for process in $streams; do
        kill "$process"
        wait "$process" || true
    done
}

# count_for SECONDS: prints what the port counts, in all and for VL0 to VL2, once the streams have settled.
count_for() {
    sleep 0.5
    opapmaquery -l "$left" -n 0x8 -o clearportstatus > /dev/null
    sleep "$1"
    opapmaquery -l "$left" -m 3 -w 0x7 -o getportstatus
}
