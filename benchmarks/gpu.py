"""Time large batches: on the GPU, by the obvious recipe, and on the CPU.

It needs only this checkout and its dependencies, and stops starting new rows when its time is up.
"""

import argparse
import sys
import time
import warnings
from functools import partial

from harness import HERE, duration, print_machine, print_row, timed

sys.path.insert(0, str(HERE.parent))

import jax
import jax.numpy as jnp
import numpy as np

import jaxrot

WORKLOADS = [
    (1_000_000, 25, 5, "varimax"),
    (100_000, 100, 10, "varimax"),
    (6400, 500, 23, "geomin"),
    (6400, 500, 23, "varimax"),
    (1, 100_000, 300, "varimax"),
]
TINY = [(300, 25, 5, "varimax"), (2, 60, 13, "geomin")]
SAMPLED_WORK = 2e8  # count x p x m^2: the CPU is timed on about this much, and the baseline on 10x


@jax.jit
@jax.vmap
def obvious_varimax(matrix):
    """The usual SVD iteration, stopped at about jaxrot's accuracy."""
    tolerance = 1e-5 if matrix.dtype == np.float32 else 3e-8

    def step(state):
        rotation, _, count = state
        loadings = matrix @ rotation
        left, _, right = jnp.linalg.svd(
            matrix.T @ (loadings * (loadings**2 - (loadings**2).mean(0)))
        )
        return left @ right, jnp.abs(left @ right - rotation).max(), count + 1

    with jax.default_matmul_precision("highest"):
        start = jnp.eye(matrix.shape[1], dtype=matrix.dtype), jnp.ones((), matrix.dtype), 0
        return (
            matrix @ jax.lax.while_loop(lambda s: (s[1] > tolerance) & (s[2] < 300), step, start)[0]
        )


def measure(stack, criterion, device):
    count, rows, columns = stack.shape
    rotate = partial(jaxrot.rotate, criterion=criterion, oblique=criterion == "geomin", n_starts=1)

    def seconds_each(call, inputs):
        result, first, warm = timed(lambda: jax.block_until_ready(call(inputs)), 3, 1)
        return result, first, warm / len(inputs)

    resident = jax.device_put(stack, device)
    sample = max(int(SAMPLED_WORK / (rows * columns**2)), 1)
    # Without a GPU, the same back end runs on the CPU, so that this script is known to work.
    on_device = partial(rotate, device=device, backend="lanes")
    result, first, ours = seconds_each(on_device, resident)
    carried = seconds_each(on_device, stack)[2]
    expected, _, on_cpu = seconds_each(partial(rotate, device="cpu"), stack[:sample])
    gaps = np.abs(np.asarray(result.loadings[:sample]) - expected.loadings).max(axis=(1, 2))
    obvious = (
        seconds_each(obvious_varimax, resident[: 10 * sample])[2]
        if criterion == "varimax"
        else None
    )
    print_row(
        f"{count} of {rows} x {columns}",
        criterion,
        stack.dtype,
        duration(ours * count),
        f"{1 / ours:.3g}",
        duration(carried * count),
        f"{obvious / ours:.3g}" if obvious else "",
        f"{on_cpu / ours:.3g}",
        f"{np.mean(result.converged):.2%}",
        f"{np.median(gaps):.0e}",
        duration(first),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="small sizes on the CPU")
    parser.add_argument("--seconds", type=float, default=360, help="start no row after this long")
    arguments, began = parser.parse_args(), time.monotonic()
    warnings.simplefilter("ignore")
    device = jax.devices("cpu" if arguments.tiny else "gpu")[0]

    print_machine()
    print(f"{device.device_kind}; one start, data resident, warm\n")
    print_row(
        "Workload", "Criterion", "Type", "Time", "Per second", "From NumPy", "Obvious / ours",
        "CPU / ours", "Converged", "Gap to CPU", "First call", header=True,
    )  # fmt: skip
    for dtype in (np.float32, np.float64):
        for count, rows, columns, criterion in TINY if arguments.tiny else WORKLOADS:
            if time.monotonic() - began > arguments.seconds:
                print(f"Out of time before {count} of {rows} x {columns} in {dtype.__name__}")
                continue
            distinct = min(count, max(10**7 // (rows * columns), 1))
            stack = jaxrot.simulate_loadings(distinct, rows, columns).astype(dtype)
            with jax.enable_x64(dtype is np.float64):
                measure(np.resize(stack, (count, rows, columns)), criterion, device)


if __name__ == "__main__":
    main()
