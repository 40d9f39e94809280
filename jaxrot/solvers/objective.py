"""A criterion of one matrix, seen as a function on a geometry."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrot.geometry import Geometry, Point
from jaxrot.geometry.algebra import diagonal, squared
from jaxrot.precision import precision


class Metric(NamedTuple):
    """What a unit step in each tangent coordinate does to the gradient and to the loadings."""

    curvature: Array
    reach: Array


class Evaluation(NamedTuple):
    value: Array
    gradient: Array
    size: Array  # of the criterion's first-order terms, which a constant offset leaves alone
    rounding: Array  # in each coordinate of the gradient
    metric: Metric


@dataclass(frozen=True)
class Objective:
    """`criterion(loadings, phi)` at the rotations of `matrix`.

    The matrix and the loadings are transposed, m x p: loops vectorise along the long axis.
    `even` promises that the criterion sees only squared loadings, so that its gradient
    reveals its curvature.
    """

    criterion: Callable[[Array, Array | None], Array]
    matrix: Array
    geometry: Geometry
    even: bool = False
    uses_phi: bool = False

    def loadings(self, point: Point) -> Array:
        return self.geometry.algebra.product(point.rotation.T, self.matrix)

    def value(self, point: Point) -> Array:
        return self.criterion(self.loadings(point), point.phi)

    def evaluate(self, point: Point, metric: Metric, refresh: Array) -> Evaluation:
        """The metric costs a third product, so it is kept unless `refresh` is set."""
        loadings = self.loadings(point)
        value, (slopes, phi_slopes) = jax.value_and_grad(self.criterion, (0, 1))(
            loadings, point.phi
        )
        slopes = slopes.conj()  # JAX's complex gradients are conjugated
        moment = self.geometry.algebra.cross(loadings.conj(), slopes)
        gradient = self.geometry.gradient(point, moment, phi_slopes if self.uses_phi else None)
        own = jnp.abs(diagonal(moment))
        return Evaluation(
            value=value,
            gradient=gradient,
            size=jnp.sum(jnp.abs(moment) + jnp.abs(gradient)) / len(moment),
            rounding=4 * precision(own.dtype).epsilon * (own[:, None] + own),
            metric=lax.cond(refresh, lambda: self._metric(point, loadings, slopes), lambda: metric),
        )

    def _metric(self, point: Point, loadings: Array, slopes: Array) -> Metric:
        tiny = precision(loadings.dtype).tiny
        squares = squared(loadings)
        totals = jnp.sum(squares, axis=1)
        reach = self.geometry.reach(jnp.sqrt(totals / (jnp.max(totals) + tiny)))
        if not self.even:
            return Metric(jnp.zeros_like(reach), reach)
        weights = (slopes * loadings.conj()).real / (squares + tiny)
        stiffness = self.geometry.algebra.cross(squares, weights)
        return Metric(self.geometry.curvature(point, stiffness), reach)
