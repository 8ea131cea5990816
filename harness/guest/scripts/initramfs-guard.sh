#!/busybox sh
# Process 1 of the initramfs. Were it to exit, the kernel would panic, and a kernel that is only configured
# wrongly would pass for a faulty one.

give_up() {
    echo "hfi1-sim: this kernel cannot mount the guest's root; the line above says why"
    # The UART must send the reason first.
    /busybox sleep 1
    # With -no-reboot, this ends QEMU.
    /busybox reboot -f
}

trap give_up EXIT
. /initramfs.sh
