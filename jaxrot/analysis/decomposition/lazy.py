"""Passes over a dask array, a few chunks at a time. NumPy's arrays go through unchanged."""

from typing import Any

import numpy as np
lazy from dask.array.core import from_array
lazy from dask.base import compute

from jaxrot.runtime import memory
from jaxrot.tuning import LAZY_CHUNK_BYTES, MOST_LAZY_PRODUCTS

_RESIDUAL = 1e-10  # of the geometric mean of the largest and the least eigenvalue


def is_lazy(values: Any) -> bool:
    return hasattr(type(values), "__dask_graph__") and hasattr(values, "numblocks")


def computed(*arrays: Any) -> tuple[Any, ...]:
    """Together, so that they share one pass."""
    if not any(map(is_lazy, arrays)):
        return arrays
    return compute(*arrays)


def prepared(values: Any) -> Any:
    """In double precision. Thin chunks are joined, or their products would outgrow them."""
    if values.ndim != 2 or values.dtype.kind not in "biufc":
        raise ValueError(
            f"a lazy array must be one table of numbers, not {values.shape} of {values.dtype}"
        )
    values = values.astype(np.result_type(values.dtype, np.float64))
    height, width = values.chunksize
    joined = LAZY_CHUNK_BYTES // (height * width * values.itemsize)
    return values.rechunk({0: joined * height}) if joined > 1 else values


def has_whole_columns(table: Any) -> bool:
    """Whether one pass gives the products of all rows."""
    return not is_lazy(table) or table.numblocks[0] == 1 and len(table) <= MOST_LAZY_PRODUCTS


def times(table: Any, matrix: np.ndarray) -> np.ndarray:
    return computed(table @ _chunked(matrix, table, 1))[0]


def outer(left: np.ndarray, right: np.ndarray, like: Any) -> Any:
    return _chunked(left, like, 0) @ _chunked(right, like, 1).T


def _chunked(matrix: np.ndarray, like: Any, axis: int) -> Any:
    if not is_lazy(like):
        return matrix
    return from_array(matrix, (like.chunks[axis], -1), name=False)


def block_lanczos(table: Any, count: int, guess: Any) -> tuple[np.ndarray, np.ndarray]:
    """Leading eigenpairs of `table @ table.H`. A step takes two passes, so blocks are wide."""
    size, generator = len(table), np.random.default_rng(0)
    width = min(count + max(count, 30), size)
    memory.require(3 * width * table.shape[1] * table.itemsize)
    block = generator.normal(size=(size, width))
    block = block if guess is None else np.hstack([guess, block[:, count:]])
    basis = images = np.empty((size, 0), table.dtype)
    while True:
        memory.require(4 * size * (basis.shape[1] + width) * table.itemsize)
        # Householder's columns are orthonormal even where the block brings nothing new.
        block = np.linalg.qr(np.hstack([basis, block]))[0][:, basis.shape[1] :]
        basis = np.hstack([basis, block])
        block = times(table, times(table.T, block.conj()).conj())
        images = np.hstack([images, block])
        values, mixes = (
            each[..., : -count - 1 : -1] for each in np.linalg.eigh(basis.conj().T @ images)
        )
        vectors = basis @ mixes
        errors = np.linalg.norm(images @ mixes - vectors * values, axis=0)
        if (
            errors.max() <= _RESIDUAL * np.sqrt(abs(values[0] * values[-1]))
            or basis.shape[1] == size
        ):
            return values, vectors
