# shellcheck shell=sh
pair ibv_rc_pingpong -n 20 -s 1048576
pair ibv_uc_pingpong -n 20 -s 1
pair ibv_ud_pingpong -n 20 -s 4096

for transport in RC UC; do
    pair ib_send_bw -F -c $transport -n 5 -s 1048576 -r 8
    pair ib_send_bw -F -c $transport -n 50 -s 1
done
pair ib_send_bw -F -c UD -n 50 -s 4096
pair ib_read_bw -F -n 50 -s 65536
pair ib_atomic_bw -F -n 50 -A FETCH_AND_ADD
pair ib_atomic_bw -F -n 50 -A CMP_AND_SWAP

# Enough through one context and one engine to lap every ring and counter, in both directions.
pair ib_write_bw -F -b -n 2500 -s 64
pair ib_write_bw -F -b -n 200 -s 65536
