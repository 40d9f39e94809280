"""Products and inverses for lanes, where each loop waits on the host and each sweep is a kernel."""

from dataclasses import dataclass
from typing import ClassVar

import jax.numpy as jnp
from jax import Array, lax

from jaxrot.geometry.algebra import Algebra, identity_like
from jaxrot.tuning import MOST_UNROLLED_ROWS


@dataclass(frozen=True)
class LaneAlgebra(Algebra):
    """A processor keeps the loops, since batches of LAPACK calls can hang it."""

    in_step: ClassVar[bool] = True

    def product(self, left: Array, right: Array) -> Array:
        if self.fused:
            return super().product(left, right)
        return jnp.matmul(left, right, precision="highest")  # which takes transposes as they are

    def invert_step(self, step: Array) -> Array:
        if self.fused:
            return super().invert_step(step)
        return lax.platform_dependent(
            step,
            cpu=super().invert_step,
            default=lambda step: jnp.linalg.inv(identity_like(step) + step),
        )

    def invert(self, matrix: Array) -> Array:
        if len(matrix) <= MOST_UNROLLED_ROWS:
            return _inverted_by_elements(matrix)
        return lax.platform_dependent(matrix, cpu=super().invert, default=jnp.linalg.inv)


def _inverted_by_elements(matrix: Array) -> Array:
    """The sweeps of `Algebra.invert` on scalars, which the compiler makes one kernel of."""
    indices = range(len(matrix))
    work = [[matrix[row, column] for column in indices] for row in indices]
    for pivot in indices:
        scale = 1 / work[pivot][pivot]
        lead = [scale if column == pivot else work[pivot][column] * scale for column in indices]
        work = [
            [
                (0 if column == pivot else row[column]) - row[pivot] * lead[column]
                for column in indices
            ]
            for row in work
        ]
        work[pivot] = lead
    elements = jnp.stack([element for row in work for element in row])
    return lax.optimization_barrier(elements).reshape(matrix.shape)
