"""Share a batch among machines. Start it once on each:

    python cluster.py COORDINATOR:PORT NUMBER_OF_PROCESSES RANK

The process of rank 0 runs at the coordinator's address. Under Slurm or Open MPI,
`jax.distributed.initialize()` needs no arguments.
"""

import sys

import jax

import jaxrot

address, processes, rank = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
jax.distributed.initialize(
    address,
    processes,
    rank,
    coordinator_bind_address=address,
    cluster_detection_method="deactivate",
)

stack = jaxrot.simulate_loadings(1001, 25, 5)  # the same in every process
result = jaxrot.rotate(stack, "oblimin", device=jax.devices())  # and so is the result
if rank == 0:
    print(result)
