"""The orthogonal group, and the unitary group for complex loadings."""

from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array

from jaxrot.geometry.algebra import adjoint, diagonal, identity_like
from jaxrot.geometry.base import Geometry, Point


@dataclass(frozen=True)
class Orthogonal(Geometry):
    """R'R = I. Tangent vectors are skew (skew-Hermitian) matrices."""

    def point(self, orthogonal: Array) -> Point:
        return Point(orthogonal, None)

    def nearest(self, matrix: Array) -> Point:
        left, _, right = jnp.linalg.svd(matrix)
        return Point(self.algebra.product(left, right), None)

    def tangent(self, matrix: Array) -> Array:
        return (matrix - adjoint(matrix)) / 2

    def gradient(self, point: Point, moment: Array, phi_gradient: Array | None) -> Array:
        return self.tangent(moment)

    def curvature(self, point: Point, stiffness: Array) -> Array:
        own = diagonal(stiffness)
        pairs = jnp.abs(stiffness + stiffness.T - own[:, None] - own) / 2
        # The diagonal holds the phases, which such a criterion cannot see.
        return pairs + identity_like(pairs) * jnp.abs(own)

    def reach(self, lengths: Array) -> Array:
        return jnp.maximum(lengths[:, None], lengths)

    def retract(self, point: Point, step: Array) -> Point:
        # The Cayley transform (I - E/2)^-1 (I + E/2), less I: short steps then add no rounding.
        inverse = self.algebra.invert(identity_like(step) - step / 2)
        change = self.algebra.product(inverse, step)
        return Point(point.rotation + self.algebra.product(point.rotation, change), None)

    def collapsed(self, point: Point) -> Array:
        return jnp.array(False)
