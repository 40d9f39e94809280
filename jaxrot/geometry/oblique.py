"""Oblique rotations: factors of unit variance that may correlate."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from jax import Array

from jaxrot.dialect import xp
from jaxrot.geometry.algebra import adjoint, diagonal, identity_like, squared
from jaxrot.geometry.base import Geometry, Point

# A factor that the others predict with R^2 above 0.9999 is no longer a factor of its own.
_LARGEST_INFLATION = 1e4


@dataclass(frozen=True)
class Oblique(Geometry):
    """diag(phi) = 1 for phi = inv(R'R). Tangent vectors have a zero diagonal."""

    modelled: ClassVar[bool] = True

    def describe(self, dtype: np.dtype) -> str:
        return "oblique"

    def cells(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        return ~np.eye(size, dtype=bool), np.full((size, size), False)

    def point(self, orthogonal: Array) -> Point:
        return Point(orthogonal, identity_like(orthogonal))

    def nearest(self, matrix: Array) -> Point:
        inverse = xp.linalg.inv(matrix)
        return self.with_unit_variances(matrix, self.algebra.product(inverse, inverse.T))

    def tangent(self, matrix: Array) -> Array:
        return xp.where(xp.eye(len(matrix), dtype=bool), 0, matrix)

    def gradient(self, point: Point, moment: Array, phi_gradient: Array | None) -> Array:
        assert point.phi is not None
        if phi_gradient is not None:
            moment = moment - self.algebra.product(phi_gradient + phi_gradient.T, point.phi)
        return self.tangent(moment - point.phi * diagonal(moment)[:, None])

    def curvature(self, point: Point, stiffness: Array) -> tuple[Array, Array | None]:
        assert point.phi is not None
        own = diagonal(stiffness)[:, None] * (1 - point.phi**2)
        return xp.abs(stiffness + own), -(own + own.T)

    def reach(self, lengths: Array) -> Array:
        # Even a step along an empty column moves phi.
        return xp.broadcast_to(xp.maximum(lengths, 0.01)[:, None], lengths.shape * 2)

    def width(self, squares: Array) -> Array:
        return xp.sqrt(xp.max(xp.maximum(squares.sum(axis=0), squares.sum(axis=1))))

    def change(self, point: Point, step: Array) -> Point:
        assert point.phi is not None
        rescaled = step - identity_like(step) * xp.sum(step * point.phi, axis=1)
        half = self.algebra.product(rescaled, point.phi)
        return Point(rescaled, -half - half.T)

    def bending(
        self, point: Point, moment: Array, phi_gradient: Array | None, change: Array
    ) -> Array:
        assert point.phi is not None
        if phi_gradient is None:
            return self.weighted_bending(point, diagonal(moment), change)
        weights = phi_gradient + phi_gradient.T
        residue = moment - self.algebra.product(weights, point.phi)
        return self.weighted_bending(
            point, weights + identity_like(moment) * diagonal(residue), change
        )

    def weighted_bending(self, point: Point, weights: Array, change: Array) -> Array:
        """To second order phi gains X X phi, its transpose and X phi X'. The `weights` of these
        are the criterion's own gradient and the constraints' multipliers, or just their diagonal.
        """
        phi, product = point.phi, self.algebra.product
        assert phi is not None

        def weigh(matrix: Array) -> Array:
            return weights[:, None] * matrix if weights.ndim == 1 else product(weights, matrix)

        weighted = weigh(phi)
        return (
            product(weighted, change.T) + product(change.T, weighted) + weigh(product(change, phi))
        )

    def frame(self, point: Point) -> Array | None:
        # The inverse of R. In changes of R, the places where a loading is zero are planes.
        assert point.phi is not None
        return self.algebra.product(point.phi, point.rotation.T)

    def retract(self, point: Point, step: Array) -> Point:
        assert point.phi is not None
        product = self.algebra.product
        inverse = self.algebra.invert_step(step)
        phi = product(product(inverse, point.phi), inverse.T)
        return self.with_unit_variances(point.rotation + product(point.rotation, step), phi)

    def collapsed(self, point: Point) -> Array:
        return xp.max(xp.sum(squared(point.rotation), axis=0)) > _LARGEST_INFLATION

    @staticmethod
    def with_unit_variances(rotation: Array, covariance: Array) -> Point:
        """Rescale the factors of a rotation R, given their covariance inv(R'R)."""
        deviations = xp.sqrt(diagonal(covariance))
        inverse = 1 / deviations
        phi = (covariance + adjoint(covariance)) / 2 * (inverse[:, None] * inverse)
        return Point(rotation * deviations, xp.where(xp.eye(len(phi), dtype=bool), 1, phi))
