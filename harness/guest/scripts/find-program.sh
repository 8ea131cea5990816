#!/.hfi1-sim/busybox sh
# find-program.sh FOLDER PROGRAM
#
# Succeeds if a shell in FOLDER can start PROGRAM.

cd "$1" || exit
[ -x "$2" ] || command -v "$2"
