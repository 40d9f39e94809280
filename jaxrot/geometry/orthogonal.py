"""The orthogonal group, and the unitary group for complex loadings."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from jax import Array

from jaxrot.dialect import ops, xp
from jaxrot.geometry.algebra import adjoint, diagonal, identity_like, inner
from jaxrot.geometry.base import Geometry, Point
from jaxrot.precision import precision


@dataclass(frozen=True)
class Orthogonal(Geometry):
    """R'R = I. Tangent vectors are skew (skew-Hermitian) matrices."""

    correlated: ClassVar[bool] = False
    modelled: ClassVar[bool] = True

    def describe(self, dtype: np.dtype) -> str:
        return "unitary" if dtype.kind == "c" else "orthogonal"

    def cells(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        below = np.tri(size, k=-1, dtype=bool)
        return below.T, below

    def point(self, orthogonal: Array) -> Point:
        return Point(orthogonal, None)

    def nearest(self, matrix: Array) -> Point:
        left, _, right = xp.linalg.svd(matrix)
        return Point(self.algebra.product(left, right), None)

    def tangent(self, matrix: Array) -> Array:
        return (matrix - adjoint(matrix)) / 2

    def gradient(self, point: Point, moment: Array, phi_gradient: Array | None) -> Array:
        return self.tangent(moment)

    def curvature(self, point: Point, stiffness: Array) -> tuple[Array, Array | None]:
        own = diagonal(stiffness)
        pairs = xp.abs(stiffness + stiffness.T - own[:, None] - own) / 2
        # The diagonal holds the phases, which such a criterion cannot see.
        return pairs + identity_like(pairs) * xp.abs(own), None

    def reach(self, lengths: Array) -> Array:
        return xp.maximum(lengths[:, None], lengths)

    def width(self, squares: Array) -> Array:
        return xp.sqrt(xp.max(squares.sum(axis=0)))

    def change(self, point: Point, step: Array) -> Point:
        return Point(step, None)

    def bending(
        self, point: Point, moment: Array, phi_gradient: Array | None, change: Array
    ) -> Array:
        # From the term X^2 / 2. Only the skew part counts, to which two products contribute alike.
        return -self.algebra.product((moment + adjoint(moment)) / 2, change)

    def retract(self, point: Point, step: Array) -> Point:
        # The Cayley transform (I - E/2)^-1 (I + E/2), less I. Its series to second order is
        # orthogonal to fourth order, which for a short step is exact.
        change = ops.cond(
            inner(step, step) < precision(step.dtype).epsilon ** 0.5,
            lambda: step + self.algebra.product(step, step) / 2,
            lambda: 2 * (self.algebra.invert_step(-step / 2) - identity_like(step)),
        )
        return Point(point.rotation + self.algebra.product(point.rotation, change), None)

    def collapsed(self, point: Point) -> Array:
        return xp.array(False)
