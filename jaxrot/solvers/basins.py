"""Whether a climb is bound for a maximum that another has reached, and so need not go on."""

from jax import Array

from jaxrot.dialect import ops, xp
from jaxrot.geometry.algebra import adjoint, identity_like, inner
from jaxrot.precision import precision
from jaxrot.solvers.base import Move
from jaxrot.solvers.diagnostics import Run
from jaxrot.solvers.objective import Objective
from jaxrot.status import Status

# At 0.1 and 0.25, geomin of pure noise lost its best optimum in one matrix of two hundred.
_NEAR = 0.03  # radians
_AGREEMENT = 0.1  # of the gain that is left


def has_joined(objective: Objective, move: Move, step: Array, unit: Array, peak: Run) -> Array:
    """The maximum is near, in an order and signs that keep its value, and the way there is the top
    of a parabola. `step` is the solver's next.
    """
    geometry, left = move.geometry, peak.value / unit - move.value
    product = geometry.algebra.product

    def on_its_slope() -> Array:
        overlap = product(adjoint(move.point.rotation), peak.point.rotation)
        overlap = overlap if move.point.phi is None else product(move.point.phi, overlap)
        order = adjoint(xp.where(xp.abs(overlap) > 0.5, xp.sign(overlap), 0))
        way = product(overlap, order) - identity_like(overlap)
        parabola = inner(move.gradient, geometry.tangent(way)) / 2
        near = (xp.max(xp.abs(way)) < _NEAR) & (xp.abs(parabola - left) < _AGREEMENT * left)
        return ops.cond(near, lambda: keeps_value(order), lambda: xp.array(False))

    def keeps_value(order: Array) -> Array:
        there = peak.point.rearranged(geometry.algebra, order)
        gap = xp.abs(objective.value(there) - peak.value)
        return gap <= peak.margin(precision(unit.dtype).better)

    likely = (left > 0) & (left < inner(move.gradient, step)) & (peak.status == Status.CONVERGED)
    likely &= left < _NEAR**2 * len(step) * move.metric.scale
    return ops.cond(likely, on_its_slope, lambda: xp.array(False))
