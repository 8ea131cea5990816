"""Every rank sends every other one random bytes, at sizes for each of PSM2's paths, and checks what it gets."""

import random

from mpi4py import MPI

world = MPI.COMM_WORLD


def message(sender, receiver, size):
    return random.Random(f"{sender} {receiver} {size}").randbytes(size)


for size in (1, 5001, 40001, 300001):
    sent = b"".join(message(world.rank, peer, size) for peer in range(world.size))
    received = bytearray(len(sent))
    world.Alltoall([sent, MPI.BYTE], [received, MPI.BYTE])
    if received != b"".join(message(peer, world.rank, size) for peer in range(world.size)):
        print(f"rank {world.rank} got wrong bytes at size {size}", flush=True)
        world.Abort(1)

world.Barrier()
if world.rank == 0:
    print(f"{world.size} ranks agree")
