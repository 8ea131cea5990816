#!/.hfi1-sim/busybox sh
# prepare-sshd.sh
#
# Sets up the sshd through which n0 runs commands in this guest. Nobody else can reach its serial line, so root needs
# no password.
set -e

mkdir /run/sshd
sed -i 's/^root:[^:]*:/root::/' /etc/passwd
echo 'sshd:*:100:65534::/run/sshd:/usr/sbin/nologin' >> /etc/passwd
ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/ssh_host_ed25519_key
cat > /etc/ssh/sshd_config << END
HostKey /etc/ssh/ssh_host_ed25519_key
PermitRootLogin yes
PermitEmptyPasswords yes
LoginGraceTime 0
MaxSessions 256
LogLevel ERROR
SetEnv PATH=$PATH
Subsystem sftp internal-sftp
END
