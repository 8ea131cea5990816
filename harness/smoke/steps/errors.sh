# shellcheck shell=sh
# The driver reports and counts the chip's errors, and recovers from the fatal ones.
# shellcheck source=harness/smoke/steps/common.sh
. /usr/share/hfi1-sim/steps/common.sh

start_with_defaults
provoke 'CCE Error: CceCsrParityErr' cce-error,bit=0 cce-error,bit=40
provoke 'Misc Error: PLL_LOCK_FAIL' misc-error,bit=12
provoke 'Send Error: SendCsrParityErr' send-error,bit=0
provoke 'SDMA Error: ' sdma-error,bit=3
provoke 'Lost 8051 heartbeat' 8051-error,bit=1
provoke '8051 error: CRAM_SBE' 8051-error,bit=3
provoke '8051 info error: Spico ROM check failed' 8051-error,code=0
rises UnknownFrame 2 hfi1-sim fault 8051-error,code=1
provoke 'DCC Error: fmconfig error: UnsupportedVLMarker' dcc-error,bit=54,code=8
# The manager has put that error into PortErrorAction.
await_bounce
provoke 'DCC Error: fmconfig error: reserved' dcc-error,hfi=0,bit=54,code=7
provoke 'DCC Error: PortRcv error: reserved' dcc-error,hfi=0,bit=55,code=8
provoke 'host access to LCB blocked' dcc-error,hfi=0,bit=39 dcc-error,hfi=0,bit=40
provoke 'DCC Error: csr_parity_err' dcc-error,hfi=0,bit=45
# Bit 33 is a packet that has failed a send check.
provoke 'Egress Error: ' egress-error,bit=0 egress-error,bit=5 egress-error,bit=42
ask_twice() {
    ! opasmaquery -l "$(cat /sys/class/infiniband/hfi1_1/ports/1/lid)" -o nodeinfo &&
        opasmaquery -l "$(cat /sys/class/infiniband/hfi1_1/ports/1/lid)" -o nodeinfo
}
# The source LID keeps a packet of the manager from taking the fault.
rises SeqDrop0 1 under "bad-sequence,hfi=1,vl=15,count=1,slid=$(cat /sys/class/infiniband/hfi1_0/ports/1/lid)" ask_twice

# survives TEXT FAULT: checked traffic outlasts the fault, which strikes in the middle of it.
survives() {
    logs "$1" under "$2" traffic
}
survives 'engine error: 0x21 ' dma-fail,hfi=0
survives 'engine error: ' engine-error,bit=15,after-packets=20
survives 'restarting send context' context-error,bit=1,after-packets=20
survives 'errs [ icrc ]' corrupt,count=1
survives 'PIO Error: ' pio-error,hfi=0,bit=11,after-packets=20
survives 'Egress Error: ' egress-error,hfi=1,bit=15,after-packets=20
survives 'Receive Error: ' receive-error,hfi=0,bit=55,after-packets=20
survives 'SDMA Error: ' sdma-error,hfi=1,bit=0,after-packets=20

logs 'Critical temperature reached' under overheat,hfi=1 prints '^110.00 .* 0 2 4' cat /sys/class/infiniband/hfi1_1/tempsense
probe 2
await_ports
traffic
