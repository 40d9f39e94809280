"""Partially oblique rotations: some pairs of factors may correlate, and the others may not."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from jaxrot.dialect import ops, xp
from jaxrot.geometry.algebra import identity_like
from jaxrot.geometry.base import Geometry, Point
from jaxrot.geometry.oblique import Oblique
from jaxrot.geometry.orthogonal import Orthogonal
from jaxrot.geometry.seating import Mask, likely_orders, permitted_order

_LEAST_START = 0.1  # eigenvalue of phi, where a start has to be made definite


@dataclass(frozen=True)
class PartlyOblique(Geometry):
    """R phi R' = I, with diag(phi) = 1 and phi = 0 wherever `mask` is false off the diagonal.

    A tangent E moves the loadings to L (I + E inv(phi)), and phi to phi - E - E'. So the
    constraints ask the same of E at every point, and a step keeps the zeros of phi exactly.
    """

    mask: Mask = field(kw_only=True)

    @classmethod
    def of(cls, mask: ArrayLike, **fields: Any) -> Self:
        return cls(mask=tuple(map(tuple, np.asarray(mask, bool).tolist())), **fields)

    @property
    def free(self) -> np.ndarray:
        """The correlations that can change."""
        return np.array(self.mask) & ~np.eye(len(self.mask), dtype=bool)

    def free_part(self, symmetric: Array) -> Array:
        """Project on the changes that phi may undergo."""
        return xp.where(self.free, symmetric, 0)

    def describe(self, dtype: np.dtype) -> str:
        return "partially oblique"

    def point(self, orthogonal: Array) -> Point:
        return Point(orthogonal, identity_like(orthogonal))

    def nearest(self, matrix: Array) -> Point:
        product, identity = self.algebra.product, identity_like(matrix)
        rotation, covariance = self.normalised(matrix)
        departure = self.free_part(covariance - identity)
        # Setting correlations to zero can leave the others too large to go together.
        least = xp.minimum(xp.linalg.eigvalsh(covariance)[0], _LEAST_START)
        lowest = xp.minimum(xp.linalg.eigvalsh(departure)[0], least - 1)
        phi = identity + departure * ((least - 1) / lowest)
        values, vectors = xp.linalg.eigh(product(product(rotation, phi), rotation.T))
        return Point(product(product(vectors / xp.sqrt(values), vectors.T), rotation), phi)

    def normalised(self, matrix: Array) -> tuple[Array, Array]:
        """An invertible matrix with admissible variances, and the covariances that it implies."""
        rotation, phi = Oblique(self.algebra).nearest(matrix)
        assert phi is not None
        return rotation, phi

    def tangent(self, matrix: Array) -> Array:
        return (matrix - matrix.T) / 2 + self.free_part((matrix + matrix.T) / 2)

    def gradient(self, point: Point, moment: Array, phi_gradient: Array | None) -> Array:
        return self.tangent(self._force(point, moment, phi_gradient))

    def curvature(self, point: Point, stiffness: Array) -> tuple[Array, Array | None]:
        (oblique, coupling), (orthogonal, _) = (
            kind(self.algebra).curvature(point, stiffness) for kind in (Oblique, Orthogonal)
        )
        assert coupling is not None
        return xp.where(self.free, oblique, orthogonal), xp.where(self.free, coupling, 0)

    def reach(self, lengths: Array) -> Array:
        return xp.where(self.free, Oblique().reach(lengths), Orthogonal().reach(lengths))

    def width(self, squares: Array) -> Array:
        return Oblique().width(squares)

    def change(self, point: Point, step: Array) -> Point:
        return Point(self.algebra.product(step, self._inverse_phi(point)), -step - step.T)

    def bending(
        self, point: Point, moment: Array, phi_gradient: Array | None, change: Array
    ) -> Array:
        force = self._force(point, moment, phi_gradient)
        weights = (force + force.T) / 2
        weights -= self.free_part(weights)  # the multipliers of the constraints
        weights += 0 if phi_gradient is None else phi_gradient + phi_gradient.T
        return Oblique(self.algebra).weighted_bending(point, weights, change)

    def retract(self, point: Point, step: Array) -> Point:
        """NaN for a step so long that phi is no longer definite."""
        assert point.phi is not None
        phi = point.phi - self.free_part(step + step.T)
        rotation = point.rotation + self.velocity(point, step).rotation
        return Point(self.restored(rotation, phi), phi)

    def restored(self, rotation: Array, phi: Array) -> Array:
        """Mend the error of second order in R phi R' = I."""
        product = self.algebra.product
        return self.algebra.whiten(product(product(rotation, phi), rotation.T), rotation)

    def collapsed(self, point: Point) -> Array:
        return Oblique().collapsed(point)

    def cells(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        mirrored = np.tri(size, k=-1, dtype=bool) & ~self.free
        return self.free | mirrored.T, mirrored

    def order(self, keys: Array) -> Array:
        return permitted_order(self.mask, keys)

    def permits(self, order: Array) -> Array:
        mask = xp.asarray(np.array(self.mask) | np.eye(len(order), dtype=bool))
        return xp.all(mask[order][:, order] == mask)

    @property
    def relaxed(self) -> Geometry | None:
        return Oblique()

    def seat(self, rotation: Array) -> Point:
        """Each way to seat the factors in the mask has optima of its own, too many for random
        starts to find the best. But it leaves apart the factors that hardly correlate anyway.
        """
        sound = xp.isfinite(rotation).all()
        rotation, phi = self.normalised(xp.where(sound, rotation, identity_like(rotation)))
        orders = likely_orders(self.mask, xp.nan_to_num(phi) ** 2)
        return ops.map(lambda order: self.nearest(rotation[:, order]), orders)

    def _force(self, point: Point, moment: Array, phi_gradient: Array | None) -> Array:
        """The gradient with respect to any E."""
        force = self.algebra.product(moment, self._inverse_phi(point))
        return force if phi_gradient is None else force - phi_gradient - phi_gradient.T

    def _inverse_phi(self, point: Point) -> Array:
        return self.algebra.product(point.rotation.T, point.rotation)
