"""A cheap model of the Hessian: the preconditioner, and the yardstick of convergence."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxrot.geometry.algebra import diagonal, squared, total
from jaxrot.precision import precision
from jaxrot.solvers.objective import Evaluation, Objective

_SETTLED = 0.1  # the model is kept until a step changes the weakest column by this share


class Metric(NamedTuple):
    """The coordinates (i, j) and (j, i) form a block; all else is taken as independent."""

    scale: Array  # the largest derivative met so far
    curvature: Array  # positive, for the negated criterion
    direct: Array  # the inverse blocks' diagonal
    crossed: Array | None  # and the rest of them
    per_tolerance: Array  # the gradient that leaves the loadings one unit from the optimum
    rounding: Array  # in the gradient
    valid_for: Array  # the longest step that leaves all this about right

    def precondition(self, tangent: Array) -> Array:
        """Apply the inverse of the model."""
        result = self.direct * tangent
        return result if self.crossed is None else result + self.crossed * tangent.T

    def admits(self, gradient: Array, tolerance: Array | float) -> Array:
        """Whether the Newton step would move no loading by more than `tolerance`, relatively."""
        within = jnp.abs(gradient) <= tolerance * self.per_tolerance + self.rounding
        return total(jnp.where(within, 0, jnp.ones_like(self.rounding))) == 0


def measure(
    objective: Objective, here: Evaluation, gradient: Array, unit: Array, scale: Array
) -> Metric:
    """All in multiples of `unit`, as `gradient` and `scale` already are."""
    geometry, limits = objective.geometry, precision(unit.dtype)
    squares = squared(here.loadings)
    totals = jnp.sum(squares, axis=1)
    reach = geometry.reach(jnp.sqrt(totals / (jnp.max(totals) + limits.tiny)))
    if objective.even:
        weights = (here.slopes * here.loadings.conj()).real / (squares + limits.tiny)
        stiffness = geometry.algebra.cross(squares, weights) * (1 / unit)
        curvature, coupling = geometry.curvature(here.point, stiffness)
    else:
        curvature, coupling = scale * reach**2, None  # as if fitting a target
    # Where the curvature changes sign, the slope still bounds the step.
    curvature = jnp.fmax(curvature, 4 * jnp.abs(gradient))
    curvature += limits.epsilon**1.5 * scale + limits.tiny

    direct, crossed = 1 / curvature, None
    if coupling is not None:
        geometric = lax.rsqrt(curvature) * lax.rsqrt(curvature).T
        ratio = jnp.fmin(jnp.fmax(coupling * geometric, -0.9), 0.9)  # keeps each block definite
        inflation = 1 / (1 - ratio**2)
        direct, crossed = direct * inflation, -ratio * geometric * inflation

    own = jnp.abs(diagonal(here.moment)) * (1 / unit)
    return Metric(
        scale=scale,
        curvature=curvature,
        direct=direct,
        crossed=crossed,
        # The cap: at a kink the curvature is infinite, and would excuse any gradient.
        per_tolerance=jnp.minimum(curvature, scale) / (reach + limits.epsilon),
        rounding=4 * limits.epsilon * (own[:, None] + own),
        valid_for=_SETTLED * jnp.min(diagonal(reach)),
    )
