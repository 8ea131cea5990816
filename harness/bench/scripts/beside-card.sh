# shellcheck shell=sh
# Prints the guests' figures of docs/timing.md, each as a name and a number.
#
#   hfi1-sim run --clock virtual --nodes 2 --cpus 1 --package netpipe-openmpi --script beside-card.sh
#
# FIGURES may name some of write_lat, write_bw, mpi_lat and mpi_bw, and SIZES the bytes for write_lat.
set -e
# shellcheck source=harness/smoke/prelude.sh
. /usr/share/hfi1-sim/prelude.sh

# perftest COLUMN COMMAND...
perftest() {
    column=$1
    shift
    across "$@" -F > /tmp/figures
    awk "/^ *[0-9]+ +[0-9]+ / { print \$$column }" /tmp/figures
}

# netpipe BYTES REPEATS EXPRESSION: the expression may use the bytes and the seconds of half a round trip.
netpipe() {
    mpi --host n0,n1 NPopenmpi -p 0 -l "$1" -u "$1" -n "$2" -o /tmp/figures > /dev/null 2>&1
    # Its own unit of speed is 2^20 bits a second.
    awk "{ bytes = \$1; seconds = bytes * 8 / 2^20 / \$2; print $3 }" /tmp/figures
}

for figure in ${FIGURES:-mpi_lat mpi_bw write_lat write_bw}; do
    case $figure in
        write_lat)
            for bytes in ${SIZES:-8 512 1024 2048 4096}; do
                echo "write_lat,${bytes}B,us $(perftest 5 ib_write_lat -s "$bytes" -n 300)"
            done
            ;;
        write_bw) echo "write_bw,8B,Mpps $(perftest 5 ib_write_bw -s 8 -n 5000)" ;;
        mpi_lat) echo "mpi_lat,8B,us $(netpipe 8 200 'seconds * 1e6')" ;;
        mpi_bw) echo "mpi_bw,1MiB,GB/s $(netpipe 1048576 10 'bytes / seconds / 1e9')" ;;
    esac
done
