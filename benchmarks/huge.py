"""One huge matrix: jaxrot beside the SVD iteration of varimax, written as well as NumPy allows."""

import argparse
import resource
import sys
from functools import partial

import numpy as np
import psutil
from harness import duration, output_of, print_machine, print_row, timed
from peer import written_by_a_user

from jaxrot import rotate, simulate_loadings

SHAPES = ("120000x28", "1000000x10", "9000x120", "10000x300")


def iterated(matrix, tolerance=1e-7):
    """With buffers that are used again, and the columns' mean squares from A'A."""
    rotation, gram = np.eye(matrix.shape[1]), matrix.T @ matrix
    loadings, cubes = np.empty_like(matrix), np.empty_like(matrix)
    while True:
        np.matmul(matrix, rotation, out=loadings)
        np.multiply(np.multiply(loadings, loadings, out=cubes), loadings, out=cubes)
        turned = gram @ rotation
        means = np.sum(rotation * turned, axis=0) / len(matrix)
        left, _, right = np.linalg.svd(matrix.T @ cubes - turned * means)
        rotation, before = left @ right, rotation
        if np.abs(rotation - before).max() < tolerance:
            return np.matmul(matrix, rotation, out=loadings)


def matrix_of(shape):
    return simulate_loadings(1, *map(int, shape.split("x")))[0]


def copies(shape):
    """The peak of the memory beyond JAX's own, in matrices; for a process of its own."""
    rotate(matrix_of("30000x10"))
    rows, columns = map(int, shape.split("x"))
    before = psutil.Process().memory_info().rss
    matrix = np.empty((rows, columns))
    for part in np.array_split(matrix, 100):
        part[:] = matrix_of(f"{len(part)}x{columns}")
    rotate(matrix)
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - before) / matrix.nbytes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=SHAPES, help="such as 50000x20")
    parser.add_argument("--memory", action="store_true", help="only print the copies of one shape")
    arguments = parser.parse_args()
    if arguments.memory:
        return print(f"{copies(arguments.shapes[0]):.1f}")

    # First, since a child process inherits its parent's peak.
    peak = output_of(sys.executable, __file__, "--memory", "4000000x25").strip()
    print_machine()
    calls = {
        "One start": partial(rotate, n_starts=1),
        "Default search": rotate,
        "User-written, one start": partial(
            rotate, criterion=written_by_a_user("varimax"), n_starts=1
        ),
    }
    print_row("Matrix", "NumPy iteration", *calls, "First call", header=True)
    for shape in arguments.shapes:
        matrix = matrix_of(shape)
        theirs, _, seconds = timed(partial(iterated, matrix))
        runs = [timed(partial(call, matrix)) for call in calls.values()]
        for result, *_ in runs:
            assert result.converged and result.value > np.var(theirs**2, axis=0).sum() * 0.99
        ratios = (f"{duration(warm)}, {seconds / warm:.2f} x" for *_, warm in runs)
        print_row(shape.replace("x", " x "), duration(seconds), *ratios, duration(runs[0][1]))
    print(f"\nMemory for 4000000 x 25, input and output included: {peak} copies")


if __name__ == "__main__":
    main()
