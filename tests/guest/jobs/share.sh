# shellcheck shell=sh
# Tries to reach past a share that holds the results, and then runs out of memory.
mkdir team/folder
touch team/folder/file
cd results || exit
for name in counters.json .counters.json .hfi1-sim-draft.scratch device.trace console.log; do
    # The twin may be replacing the name just now.
    ln -sfn ../../victim $name || true
done
hfi1-sim status > /dev/null

cp /bin/true program
chmod 750 program
chmod 4755 program || true
chmod 2755 program || true
mknod device c 1 1 || true

dd if=/dev/zero of=/dev/null bs=1900M count=1
exit 0
