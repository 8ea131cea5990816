# shellcheck shell=sh
# The driver tunes an optical cable that replaces the copper one, and reports its alarms.
# shellcheck source=harness/smoke/steps/common.sh
. /usr/share/hfi1-sim/steps/common.sh

start_with_defaults
swap() {
    provoke 'QSFP module inserted' "cable-pull,for=500ms,insert=$1"
    await_ports
}
swap optical
await_message 'Applying RX AMP 1'
prints 'QSFP AOC.*MODEL-OPTIC' opainfo -h 1
traffic
# After its first training, the driver resets an active cable each time.
bounce 0
traffic

provoke 'QSFP cable temperature too high' cable-alarm,hfi=0,bit=7
# The high and the low alarm of the temperature, the voltage, and each pair of channels' power and bias.
alarms=$(for byte in 0 1 3 4 5 6 7 8; do echo "cable-alarm,hfi=1,bit=$((8 * byte + 7)) cable-alarm,hfi=1,bit=$((8 * byte + 6))"; done)
# shellcheck disable=SC2086 # Each word is a fault.
provoke 'Cable TX channel 3/4 power too low' $alarms
swap copper
traffic
