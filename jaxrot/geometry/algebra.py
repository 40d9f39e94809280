"""Products and inverses, in the form that is fastest for their size.

None calls LAPACK: its idle threads spin and halve the speed of the products that follow.
"""

from dataclasses import dataclass
from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxrot.tuning import MOST_UNROLLED_ROWS


@dataclass(frozen=True)
class Algebra:
    """For small matrices, calling a library costs more than the arithmetic it does."""

    fused: bool = False
    tiled: bool = False  # fused cross products as one reduction with several results

    def product(self, left: Array, right: Array) -> Array:
        if self.fused:
            return jnp.sum(left.T[:, :, None] * right[:, None, :], axis=0)
        # The barrier keeps a transpose out of the product, where it would rule out the fast kernel.
        return jnp.matmul(lax.optimization_barrier(left), right, precision="highest")

    def cross(self, left: Array, right: Array) -> Array:
        """`left @ right.T` for a few long rows."""
        if not self.fused:
            return self.product(left, right.T)
        if not self.tiled:
            return jnp.sum(left[:, None, :] * right[None, :, :], axis=2)
        # Each element of `right` is loaded once for all the results.
        terms = [row * right for row in left]
        zeros = [jnp.zeros((), terms[0].dtype)] * len(terms)
        return jnp.stack(lax.reduce(terms, zeros, lambda a, b: list(map(lax.add, a, b)), (1,)))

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
            return (size > jnp.finfo(size.dtype).eps) & (size < 1e4)

        inverse, power = lax.while_loop(unfinished, double, (identity_like(step) - step, step))
        return jnp.where(inner(power, power) < 1, inverse, jnp.nan)

    def invert(self, matrix: Array) -> Array:
        """Invert a matrix that needs no pivoting: positive definite, or I + E for a short step."""
        index = jnp.arange(len(matrix))

        def sweep(pivot: Array, work: Array) -> Array:
            here = index == pivot
            row = lax.dynamic_index_in_dim(work, pivot, 0, keepdims=False)
            column = lax.dynamic_index_in_dim(work, pivot, 1)
            row = jnp.where(here, 1, row) * (1 / lax.dynamic_index_in_dim(row, pivot))
            return jnp.where(here[:, None], row, jnp.where(here, 0, work) - column * row)

        return lax.fori_loop(
            0, len(matrix), sweep, matrix, unroll=len(matrix) <= MOST_UNROLLED_ROWS
        )

    def whiten(self, gram: Array, rows: Array) -> Array:
        """inv(C) rows, for Cholesky's factor C of `gram`; NaN unless that is positive definite."""
        index = jnp.arange(len(gram))

        def sweep(pivot: Array, work: Array) -> Array:
            row = lax.dynamic_index_in_dim(work, pivot, 0, keepdims=False)
            row = row * (1 / jnp.sqrt(lax.dynamic_index_in_dim(row, pivot)))
            below = jnp.where(index > pivot, row[: len(gram)], 0)
            return jnp.where((index == pivot)[:, None], row, work - below[:, None] * row)

        return lax.fori_loop(0, len(gram), sweep, jnp.hstack([gram, rows]))[:, len(gram) :]


def adjoint(matrix: Array) -> Array:
    return matrix.conj().T


def squared(values: Array) -> Array:
    """Squared magnitudes, real also for complex values."""
    return (values * values.conj()).real


def total(matrix: Array) -> Array:
    """The sum of all elements. XLA adds those of a small matrix in one slow chain."""
    if len(matrix) > MOST_UNROLLED_ROWS or not matrix.size:
        return jnp.sum(matrix, dtype=matrix.dtype)
    return jnp.sum(reduce(lax.add, matrix), dtype=matrix.dtype)


def inner(first: Array, second: Array) -> Array:
    """The inner product of two tangent vectors."""
    return total((first.conj() * second).real)


def identity_like(matrix: Array) -> Array:
    return jnp.eye(matrix.shape[-1], dtype=matrix.dtype)


def diagonal(matrix: Array) -> Array:
    """The real part of the diagonal; a strided slice fuses where a gather would not."""
    return lax.slice(matrix.real.ravel(), (0,), (matrix.size,), (len(matrix) + 1,))


def generic(like: Array) -> np.ndarray:
    """A fixed square matrix without any symmetry, with columns of about unit length."""
    real, imaginary = np.random.default_rng(0).normal(size=(2, *like.shape))
    pattern = real + 1j * imaginary if jnp.iscomplexobj(like) else real
    return (pattern / np.sqrt(len(like))).astype(like.dtype)
