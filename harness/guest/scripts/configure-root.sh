# Stands in for the maintainer scripts. Runs on the host, under busybox, in the unpacked root.

cp usr/share/base-passwd/passwd.master etc/passwd
cp usr/share/base-passwd/group.master etc/group
cp usr/share/base-files/profile etc/profile
cp usr/share/libc-bin/nsswitch.conf etc/nsswitch.conf
printf '127.0.0.1 localhost\n::1 localhost\n' > etc/hosts
ln -sf ../proc/self/mounts etc/mtab
ln -sfn ../run var/run
ln -sfn ../run/lock var/lock
mkdir -p etc/modprobe.d mnt opt srv usr/lib/modules usr/local/bin usr/local/sbin var/lib/opa-fm

# A real program always wins over busybox's applet.
for applet in $(busybox --list); do
    if [ ! -e "usr/bin/$applet" ] && [ ! -L "usr/bin/$applet" ] &&
        [ ! -e "usr/sbin/$applet" ] && [ ! -L "usr/sbin/$applet" ]; then
        ln -s busybox "usr/bin/$applet"
    fi
done

usr/sbin/ldconfig -r .
