"""A criterion of one matrix, seen as a function on a geometry."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
from jax import Array

from jaxrot.dialect import xp
from jaxrot.geometry import Geometry, Point
from jaxrot.geometry.algebra import Algebra, squared, total
from jaxrot.precision import precision
from jaxrot.solvers.derivatives import Differentiable
from jaxrot.tuning import MOST_DOUBLE_MODEL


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
    rational: bool = False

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

    def stiffness(self, here: Evaluation, unit: Array, largest: Array) -> Array:
        """(L*L)'(G/L) over `unit`, given the largest of the columns' sums of squares."""
        dtype, length = here.loadings.dtype, xp.sqrt(largest)
        algebra = self.geometry.algebra
        if algebra.in_step or here.loadings.size > MOST_DOUBLE_MODEL:  # it is only a model
            dtype = xp.dtype(xp.complex64 if xp.iscomplexobj(here.loadings) else xp.float32)
        loadings = (here.loadings * (1 / length)).astype(dtype)
        slopes = (here.slopes * (length / unit)).astype(dtype)
        return stiffness(algebra, loadings, slopes).astype(unit.dtype)

    def extent(self, loadings: Array) -> Array:
        """The largest magnitude among loadings, or among changes in them."""
        return xp.max(xp.abs(loadings))

    def displacement(self, here: Evaluation, step: Array) -> Array:
        """How far a step moves any loading, relative to the largest, or any factor correlation."""
        change = self.geometry.change(here.point, step)
        moved = self.geometry.algebra.product(change.rotation.T, here.loadings)
        return self._relative(moved, change.phi, here.loadings)

    def separation(self, here: Evaluation, other: Point) -> Array:
        """The same measure between two points."""
        apart = jax.tree.map(xp.subtract, other, here.point)
        return self._relative(self.loadings(apart), apart.phi, here.loadings)

    def _relative(self, moved: Array, moved_phi: Array | None, loadings: Array) -> Array:
        distance = self.extent(moved) / (self.extent(loadings) + precision(loadings.dtype).tiny)
        return distance if moved_phi is None else xp.maximum(distance, xp.max(xp.abs(moved_phi)))


def stiffness(algebra: Algebra, loadings: Array, slopes: Array) -> Array:
    squares = squared(loadings)
    weights = (slopes * loadings.conj()).real / (squares + precision(loadings.dtype).tiny)
    return algebra.cross(squares, weights)
