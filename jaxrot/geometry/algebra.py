"""Products and inverses, in the form that is fastest for their size.

Compiled code calls no LAPACK: its idle threads spin and halve the speed of the next products.
"""

from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import ClassVar

import jax
import numpy as np
from jax import Array

from jaxrot.dialect import is_numpy, ops, xp
from jaxrot.tuning import MOST_UNROLLED_ROWS


@dataclass(frozen=True)
class Algebra:
    """For small matrices, calling a library costs more than the arithmetic it does."""

    fused: bool = False
    largest_sum: float = np.inf  # a fused product with more terms is written out, row by row
    # Climbs that run in step compute both sides of every branch, and pay for each byte they move.
    in_step: ClassVar[bool] = False

    def product(self, left: Array, right: Array) -> Array:
        if self.fused:
            if left.size * right.shape[1] > self.largest_sum:
                return reduce(
                    ops.add, map(xp.multiply, left.T[:, :, None], right[:, None, :], strict=True)
                )
            return xp.sum(left.T[:, :, None] * right[:, None, :], axis=0)
        # The barrier keeps a transpose out of the product, where it would rule out the fast kernel.
        return xp.matmul(ops.optimization_barrier(left), right, precision="highest")

    def cross(self, left: Array, right: Array) -> Array:
        """`left @ right.T` for a few long rows."""
        if not self.fused:
            return self.product(left, right.T)
        if left.size * len(right) <= self.largest_sum:
            return xp.sum(left[:, None, :] * right[None, :, :], axis=2)
        terms = [row * right for row in left]
        zeros = [xp.zeros((), terms[0].dtype)] * len(terms)
        return xp.stack(
            ops.reduce(terms, zeros, lambda a, b: list(map(ops.add, a, b, strict=True)), (1,))
        )

    def invert_step(self, step: Array) -> Array:
        """The inverse of I + step. It may be NaN for a step that is far too long."""
        if self.fused:
            return self.invert(identity_like(step) + step)
        # A rule of its own, since reverse mode cannot follow a loop of unknown length.
        invert = jax.custom_jvp(self._invert_by_series)
        invert.defjvps(lambda change, inverse, _: -reduce(self.product, (inverse, change, inverse)))
        return invert(step)

    def _invert_by_series(self, step: Array) -> Array:
        # (I - E)(I + E^2)(I + E^4)... needs the fewer products the shorter the step.
        def double(carried: tuple[Array, Array]) -> tuple[Array, Array]:
            power = self.product(carried[1], carried[1])
            return carried[0] + self.product(carried[0], power), power

        def unfinished(carried: tuple[Array, Array]) -> Array:
            size = inner(carried[1], carried[1])
            return (size > xp.finfo(size.dtype).eps) & (size < 1e4)

        inverse, power = ops.while_loop(unfinished, double, (identity_like(step) - step, step))
        return xp.where(inner(power, power) < 1, inverse, xp.nan)

    def invert(self, matrix: Array) -> Array:
        """Invert a matrix that needs no pivoting: positive definite, or I + E for a short step."""
        index = xp.arange(len(matrix))

        def sweep(pivot: Array, work: Array) -> Array:
            here = index == pivot
            row = ops.dynamic_index_in_dim(work, pivot, 0, keepdims=False)
            column = ops.dynamic_index_in_dim(work, pivot, 1)
            row = xp.where(here, 1, row) * (1 / ops.dynamic_index_in_dim(row, pivot))
            return xp.where(here[:, None], row, xp.where(here, 0, work) - column * row)

        return ops.fori_loop(
            0, len(matrix), sweep, matrix, unroll=len(matrix) <= MOST_UNROLLED_ROWS
        )

    def whiten(self, gram: Array, rows: Array) -> Array:
        """inv(C) rows, for Cholesky's factor C of `gram`; NaN unless that is positive definite."""
        index = xp.arange(len(gram))

        def sweep(pivot: Array, work: Array) -> Array:
            row = ops.dynamic_index_in_dim(work, pivot, 0, keepdims=False)
            row = row * (1 / xp.sqrt(ops.dynamic_index_in_dim(row, pivot)))
            below = xp.where(index > pivot, row[: len(gram)], 0)
            return xp.where((index == pivot)[:, None], row, work - below[:, None] * row)

        return ops.fori_loop(0, len(gram), sweep, xp.hstack([gram, rows]))[:, len(gram) :]


@dataclass(frozen=True)
class PlainAlgebra(Algebra):
    """For NumPy, where one call of a library costs less than any few operations."""

    def product(self, left: Array, right: Array) -> Array:
        return left @ right

    def invert_step(self, step: Array) -> Array:
        return self.invert(identity_like(step) + step)

    def invert(self, matrix: Array) -> Array:
        try:
            return xp.linalg.inv(matrix)
        except np.linalg.LinAlgError:
            return matrix * xp.nan


def adjoint(matrix: Array) -> Array:
    return matrix.conj().T


def squared(values: Array) -> Array:
    """Squared magnitudes, real also for complex values."""
    return (values * values.conj()).real


def total(matrix: Array) -> Array:
    """The sum of all elements. XLA adds those of a small matrix in one slow chain."""
    return xp.sum(column_sums(matrix) if _is_unrolled(matrix) else matrix, dtype=matrix.dtype)


def column_sums(matrix: Array) -> Array:
    return reduce(ops.add, matrix) if _is_unrolled(matrix) else xp.sum(matrix, axis=0)


def _is_unrolled(matrix: Array) -> bool:
    return not is_numpy() and len(matrix) <= MOST_UNROLLED_ROWS and matrix.size > 0


def inner(first: Array, second: Array) -> Array:
    """The inner product of two tangent vectors."""
    return total((first.conj() * second).real)


def identity_like(matrix: Array) -> Array:
    return xp.eye(matrix.shape[-1], dtype=matrix.dtype)


def diagonal(matrix: Array) -> Array:
    """The real part of the diagonal; a strided slice fuses where a gather would not."""
    return ops.slice(matrix.real.ravel(), (0,), (matrix.size,), (len(matrix) + 1,))


def generic(like: Array) -> np.ndarray:
    """A fixed square matrix without any symmetry, with columns of about unit length."""
    return _generic(like.shape, like.dtype).copy()  # JAX ties an array to its first precision


@lru_cache(maxsize=16)
def _generic(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    real, imaginary = np.random.default_rng(0).normal(size=(2, *shape))
    pattern = real + 1j * imaginary if dtype.kind == "c" else real
    return (pattern / np.sqrt(shape[0])).astype(dtype)
