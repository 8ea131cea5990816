# Gives the guests of a run their addresses, and n0 a way into the others. Sourced by init.sh.

must install -m 755 $state/job/on /usr/local/bin/on

address_of() {
    echo "10.100.0.$((${1#n} + 1))"
}

start_ipoib() {
    report stage Starting IPoIB
    must /usr/sbin/modprobe ib_ipoib
    must ip address add "$(address_of "$node")/24" dev ib0
    must ip link set ib0 up
    seconds_up
    deadline=$((now + port_wait_seconds))
    while [ "$goal_name" = Active ] && [ "$(cat /sys/class/net/ib0/carrier)" = 0 ]; do
        seconds_up
        if [ "$now" -ge "$deadline" ]; then
            give_up "ib0 got no carrier in $port_wait_seconds s"
            break
        fi
        sleep 0.1
    done
}

# Nobody else can reach the serial line, so root needs no password on it.
prepare_sshd() {
    find_port n0
    ln -s "$port" /dev/n0
    mkdir /run/sshd
    sed -i 's/^root:[^:]*:/root::/' /etc/passwd
    echo 'sshd:*:100:65534::/run/sshd:/usr/sbin/nologin' >> /etc/passwd
    must ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/ssh_host_ed25519_key
    printf '%s\n' 'HostKey /etc/ssh/ssh_host_ed25519_key' 'PermitRootLogin yes' 'PermitEmptyPasswords yes' \
        'LoginGraceTime 0' 'MaxSessions 256' 'LogLevel ERROR' "SetEnv PATH=$PATH" \
        'Subsystem sftp internal-sftp' > /etc/ssh/sshd_config
}

# One connection to each guest takes up its line, and every later ssh shares that connection.
connect_to_others() {
    report stage Waiting for the other guests
    mkdir /run/on
    printf '%s\n' "Host $(seq -s ' ' 1 $((nodes - 1)) | sed 's/[0-9]\+/n&/g')" 'ControlPath /run/on/%n' \
        'ProxyCommand false' 'StrictHostKeyChecking no' 'UserKnownHostsFile /dev/null' 'LogLevel ERROR' \
        'KexAlgorithms curve25519-sha256' > /etc/ssh/ssh_config
    for other in $(seq $((nodes - 1))); do
        find_port "n$other"
        # Under another name than cat's, for the sake of jobs that run killall.
        cp /usr/bin/cat "$state/n$other-line"
        relay="sh -c 'exec 4<> $port; $state/n$other-line <&4 & exec $state/n$other-line >&4'"
        ssh -M -N -f -o "ProxyCommand=$relay" "n$other" < /dev/null > /dev/null 2>&1 3>&- ||
            fail "n$other did not come up"
    done
}

if [ "$nodes" = 1 ]; then
    echo "127.0.1.1 $node" >> /etc/hosts
else
    for other in $(seq 0 $((nodes - 1))); do
        echo "$(address_of "$other") n$other" >> /etc/hosts
    done
    [ "${found:-0}" = 0 ] || start_ipoib
    if [ "$node" = n0 ]; then connect_to_others; else prepare_sshd; fi
fi
