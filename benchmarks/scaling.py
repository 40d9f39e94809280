"""jaxrot alone: every criterion, neighbouring shapes, and growth in time and memory."""

import argparse
import sys
import warnings
from functools import partial
from resource import RUSAGE_SELF, getrusage

import jax
import jax.numpy as jnp
import numpy as np
from harness import duration, output_of, print_machine, print_row, timed

from jaxrot import criteria, rotate, simulate_loadings

SHAPES = [
    (50, 6),
    (50, 7),
    (100, 10),
    (100, 11),
    (200, 16),
    (200, 17),
    (2000, 16),
    (2000, 17),
    (200, 20),
    (200, 21),
]
GROWTH = [
    (4096, 25, 5),
    (40_960, 25, 5),
    (1_000_000, 25, 5),
    (512, 100, 10),
    (5120, 100, 10),
    (64, 300, 30),
    (640, 300, 30),
    (1, 100_000, 32),
    (1, 1_000_000, 32),
    (1, 8192, 128),
    (1, 81_920, 128),
    (1, 400_000, 10),
    (1, 4_000_000, 10),
]


def costs(stack, *arguments, **options):
    result, first, warm = timed(partial(rotate, stack, *arguments, n_starts=1, **options), 3, 1)
    per_evaluation = duration(warm / result.evaluations.sum())
    return result, (
        duration(warm / len(stack)),
        f"{result.evaluations.mean():.0f}",
        per_evaluation,
        duration(first),
    )


COSTS = "Per matrix", "Evaluations", "Per evaluation", "First call"


def every_criterion():
    stack = simulate_loadings(512, 25, 5)
    needed = {
        "target": {"target": np.where(np.tile(np.eye(5), (5, 1)), np.nan, 0)},
        "component_loss": {"loss": jnp.tanh},
    }
    print_row("Criterion", *COSTS, "Converged", header=True)
    for name in criteria.__all__:
        result, cells = costs(stack, name, parameters=needed.get(name))
        print_row(name, *cells, f"{result.converged.mean():.0%}")


def shapes():
    print_row("Shape", "Criterion", *COSTS, header=True)
    for rows, columns in SHAPES:
        stack = simulate_loadings(10_000_000 // (rows * columns**2) + 32, rows, columns)
        for name in ("varimax", "geomin"):
            print_row(f"{rows} x {columns}", name, *costs(stack, name, oblique=name == "geomin")[1])


def growth():
    print_row("Workload", *COSTS[:3], "Memory beyond input and output", header=True)
    for size in GROWTH:
        print(output_of(sys.executable, __file__, "--one", *size), end="", flush=True)


def one_size(count, rows, columns):
    """In a process of its own, whose peak memory is then this job's."""
    stack = np.empty((count, rows, columns))
    # Built in pieces, so that making the input does not set the peak.
    height = min(rows, 10_000 // columns * columns)
    for matrix in range(0, count, 1000):
        for row in range(0, rows, height):
            part = stack[matrix : matrix + 1000, row : row + height]
            part[:] = simulate_loadings(*part.shape, seed=matrix)
    result = rotate(stack, n_starts=1)
    unit = 1 if sys.platform == "darwin" else 1024
    extra = getrusage(RUSAGE_SELF).ru_maxrss * unit - stack.nbytes
    extra -= sum(leaf.nbytes for leaf in jax.tree.leaves(result))
    del result
    print_row(f"{count} of {rows} x {columns}", *costs(stack)[1][:3], f"{extra / 1e6:.0f} MB")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    # Growth goes first: a child process inherits its parent's peak memory.
    parts = {"growth": growth, "criteria": every_criterion, "shapes": shapes}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; default: all")
    parser.add_argument("--one", type=int, nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.one:
        sys.exit(one_size(*arguments.one))
    print_machine()
    for part in arguments.parts or parts:
        parts[part]()
        print()
