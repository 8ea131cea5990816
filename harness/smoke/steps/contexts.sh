# shellcheck shell=sh
# Processes share a context, lose pages that they have registered, and restart after a halt.
# shellcheck source=harness/smoke/steps/common.sh
. /usr/share/hfi1-sim/steps/common.sh

start_with_defaults
check contexts
export PSM2_DEVICES=self,hfi HFI_NO_CPUAFFINITY=1 MPI_LOCALNRANKS=2 PSM2_MAX_CONTEXTS_PER_JOB=1 PSM2_RANKS_PER_CONTEXT=2
# rank N UNIT ARGUMENT...: one of two processes that share a context of that HFI.
rank() {
    MPI_LOCALRANKID=$1 HFI_UNIT=$2 timeout 120 fi_pingpong -p psm2 -e rdm -c -I 2 -S 200000 "$3" $((47600 + $1)) ${4:+"$4"}
}
dmesg --clear
processes=
for number in 0 1; do
    rank $number 0 -B &
    processes="$processes $!"
    await_listener $((47600 + number))
done
for number in 0 1; do
    rank $number 1 -P 127.0.0.1 &
    processes="$processes $!"
done
for process in $processes; do
    wait "$process"
done
