# shellcheck shell=sh
# Runs steps, between the marks that transcript.rs reads.

# A kernel with KASAN, on an emulated CPU, needs a good part of this.
step_seconds=600

step() {
    echo "@@ begin $(hfi1-sim status --json)"
    # In a file, so that a process which a failed step leaves behind writes into no other's output.
    log=$(mktemp)
    timeout --verbose -k 10 $step_seconds sh -ec ". /usr/share/hfi1-sim/prelude.sh; $1" > "$log" 2>&1 < /dev/null
    code=$?
    cat "$log"
    printf '\n@@ end %s %s\n' $code "$(hfi1-sim status --json)"
}

echo "@@ versions Linux $(uname -r) and the user space of Debian $(cat /etc/debian_version)"
