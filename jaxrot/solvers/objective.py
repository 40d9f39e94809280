"""A criterion of one matrix, seen as a function on a geometry."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
from jax import Array

from jaxrot.dialect import xp
from jaxrot.geometry import Geometry, Point
from jaxrot.geometry.algebra import total
from jaxrot.precision import precision
from jaxrot.solvers.derivatives import Differentiable


class Evaluation(NamedTuple):
    point: Point
    value: Array
    gradient: Array  # Riemannian
    loadings: Array
    slopes: Array  # with respect to the loadings
    moment: Array  # L' slopes
    phi_slopes: Array | None

    @property
    def size(self) -> Array:
        """Of the criterion's first-order terms, which a constant offset leaves alone."""
        return total(xp.abs(self.moment) + xp.abs(self.gradient)) * (1 / len(self.moment))


@dataclass(frozen=True)
class Objective:
    """`criterion(loadings, phi)` at the rotations of `matrix`.

    The matrix and the loadings are transposed, m x p: loops vectorise along the long axis.
    `even` promises that the criterion sees only squared loadings, so that its gradient
    reveals its curvature.
    """

    criterion: Differentiable
    matrix: Array
    geometry: Geometry
    even: bool = False
    uses_phi: bool = False
    twice_differentiable: bool = True
    may_underflow: bool = False

    def loadings(self, point: Point) -> Array:
        return self.geometry.algebra.product(point.rotation.T, self.matrix)

    def value(self, point: Point) -> Array:
        return self.criterion(self.loadings(point), point.phi)

    def evaluate(self, point: Point) -> Evaluation:
        loadings = self.loadings(point)
        value, (slopes, phi_slopes) = self.criterion.with_slopes((loadings, point.phi))
        slopes = slopes.conj()  # JAX's complex gradients are conjugated
        moment = self.geometry.algebra.cross(loadings.conj(), slopes)
        phi_slopes = phi_slopes if self.uses_phi else None
        gradient = self.geometry.gradient(point, moment, phi_slopes)
        return Evaluation(point, value, gradient, loadings, slopes, moment, phi_slopes)

    def displacement(self, here: Evaluation, step: Array) -> Array:
        """How far a step moves any loading, relative to the largest, or any factor correlation."""
        change = self.geometry.change(here.point, step)
        moved = self.geometry.algebra.product(change.rotation.T, here.loadings)
        return _relative(moved, change.phi, here.loadings)

    def separation(self, here: Evaluation, other: Point) -> Array:
        """The same measure between two points."""
        apart = jax.tree.map(xp.subtract, other, here.point)
        return _relative(self.loadings(apart), apart.phi, here.loadings)


def _relative(moved: Array, moved_phi: Array | None, loadings: Array) -> Array:
    largest = xp.max(xp.abs(loadings)) + precision(loadings.dtype).tiny
    distance = xp.max(xp.abs(moved)) / largest
    return distance if moved_phi is None else xp.maximum(distance, xp.max(xp.abs(moved_phi)))
