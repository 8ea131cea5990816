# shellcheck shell=sh
# Small amounts of every kind of traffic that the kernel traces.

hfi1-sim verbs-check
# A burst of small writes fills a send context, so that its queue pair waits for credits.
pair ib_write_bw -F -n 300 -s 200
# The driver uses TID RDMA for whole pages only, from 256 KiB up.
pair ib_write_bw -F -n 5 -s 262144 -t 1
pair ib_read_bw -F -n 5 -s 262144 -t 1
# When a write is acknowledged before its descriptors are retired from a busy ring, the driver forces an interrupt.
hfi1-sim fault slow-engine,hfi=1,by=2ms
pair ib_write_bw -F -u 22 -n 48 -s 65536
hfi1-sim fault clear

psm2 -I 2 -S 262144

ipoib_up
ping -c 3 -i 0.2 -s 4000 10.0.0.2

nfs_serve
# A file travels in read and write chunks, and a long listing in a reply chunk.
head -c 300001 /dev/urandom > /tmp/sent
cp /tmp/sent /export/served
touch $(seq -f /export/a-file-with-a-long-name-%g 100)
# shellcheck disable=SC2016 # The inner shell expands it.
far sh -ec 'mount.nfs -o vers=3,proto=rdma,port=20049,nolock,mountproto=tcp,mountport=20048 10.0.0.1:/export /mnt
    cp /tmp/sent /mnt/written
    cmp /tmp/sent /mnt/served
    [ "$(ls /mnt | wc -l)" = 102 ]
    umount /mnt'
cmp /tmp/sent /export/written
rpc.nfsd 0
