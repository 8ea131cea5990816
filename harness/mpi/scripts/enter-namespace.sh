#!/bin/sh
# enter-namespace.sh MACHINE COMMAND...
#
# Does for a machine of mpirun-in-namespaces.sh what ssh does for a real one.
machine=$1
shift
exec ip netns exec "$machine" unshare --uts sh -c "hostname $machine; $*"
