# shellcheck shell=sh
# RC recovers from every fault of the wire, and UC loses only whole messages.
# shellcheck source=harness/smoke/steps/common.sh
. /usr/share/hfi1-sim/steps/common.sh

start_with_defaults
rises RcResend 1 check transfers rc_survives_the_wire
check transfers uc_loses_only_whole_messages
under drop,rate=3% psm2 -I 2 -S 1048576
