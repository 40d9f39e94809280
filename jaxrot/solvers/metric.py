"""A cheap model of the Hessian: the preconditioner, and the yardstick of convergence."""

from typing import NamedTuple

from jax import Array

from jaxrot.dialect import ops, xp
from jaxrot.geometry import Point
from jaxrot.geometry.algebra import diagonal, squared, total
from jaxrot.precision import precision
from jaxrot.solvers.objective import Evaluation, Objective

_SETTLED = 0.1  # the model is kept until a step changes the weakest column by this share


class Metric(NamedTuple):
    """The coordinates (i, j) and (j, i) form a block; all else is taken as independent."""

    scale: Array  # the largest derivative met lately
    curvature: Array  # positive, for the negated criterion
    direct: Array  # the inverse blocks' diagonal
    crossed: Array | None  # and the rest of them
    per_tolerance: Array  # the gradient that leaves the loadings one unit from the optimum
    rounding: Array  # in the gradient
    valid_for: Array  # the longest step that leaves all this about right

    @classmethod
    def blank(cls, objective: Objective, point: Point) -> Metric:
        real = xp.zeros_like(point.rotation.real)
        coupled = objective.even and objective.geometry.curvature(point, real)[1] is not None
        zero = xp.zeros((), real.dtype)
        return cls(zero, real, real, real if coupled else None, real, real, zero)

    def precondition(self, tangent: Array) -> Array:
        """Apply the inverse of the model."""
        result = self.direct * tangent
        return result if self.crossed is None else result + self.crossed * tangent.T

    def admits(self, gradient: Array, tolerance: Array | float) -> Array:
        """Whether the Newton step would move no loading by more than `tolerance`, relatively."""
        within = xp.abs(gradient) <= tolerance * self.per_tolerance + self.rounding
        return total(xp.where(within, 0, xp.ones_like(self.rounding))) == 0

    def resolves(self, gradient: Array, distance: Array | float) -> Array:
        """Whether that step is within `distance` even with the worst rounding of the gradient."""
        blurred = xp.abs(gradient) + self.rounding > distance * self.per_tolerance
        blurred &= ~xp.eye(len(gradient), dtype=bool)
        return total(xp.where(blurred, xp.ones_like(self.rounding), 0)) == 0


def next_scale(
    scale: Array, size: Array, step: Array, gain: Array, change: Array, is_first_step: Array
) -> Array:
    """`Metric.scale` after a step that changed the gradient so, and ended at terms of this size."""
    change, length = total(xp.abs(change)), total(xp.abs(step))
    secant = change / length
    # The scale falls again as the climb leaves a steep region behind. A step along a flat
    # ridge, which gains next to nothing, does not show that.
    telling = gain * len(step) > 0.01 * change * length
    kept = xp.fmin(scale, xp.where(telling, 30 * secant, xp.inf))
    # At a perfect fit all first derivatives vanish, so the first secant counts too.
    return xp.fmax(size, xp.where(is_first_step, xp.fmax(secant, kept), kept))


def measure(
    objective: Objective,
    here: Evaluation,
    gradient: Array,
    unit: Array,
    scale: Array,
    floor: Array | float = 0.0,
) -> Metric:
    """All in multiples of `unit`, as `gradient`, `scale` and the curvature's `floor` are."""
    geometry, limits = objective.geometry, precision(unit.dtype)
    totals = xp.sum(squared(here.loadings), axis=1)
    largest = xp.max(totals) + limits.tiny
    reach = geometry.reach(xp.sqrt(totals / largest))
    if objective.even:
        stiffness = objective.stiffness(here, unit, largest)
        curvature, coupling = geometry.curvature(here.point, stiffness)
    else:
        curvature, coupling = scale * reach**2, None  # as if fitting a target
    # Where the curvature changes sign, the slope still bounds the step.
    curvature = xp.fmax(curvature, 4 * xp.abs(gradient))
    curvature += limits.epsilon**1.5 * scale + (floor + limits.tiny)

    direct, crossed = 1 / curvature, None
    if coupling is not None:
        geometric = ops.rsqrt(curvature) * ops.rsqrt(curvature).T
        ratio = xp.fmin(xp.fmax(coupling * geometric, -0.9), 0.9)  # keeps each block definite
        inflation = 1 / (1 - ratio**2)
        direct, crossed = direct * inflation, -ratio * geometric * inflation

    own = xp.abs(diagonal(here.moment)) * (1 / unit)
    return Metric(
        scale=scale,
        curvature=curvature,
        direct=direct,
        crossed=crossed,
        # The cap: at a kink the curvature is infinite, and would excuse any gradient.
        per_tolerance=xp.minimum(curvature, scale) / (reach + limits.epsilon),
        rounding=4 * limits.epsilon * (own[:, None] + own),
        valid_for=_SETTLED * xp.min(diagonal(reach)),
    )
