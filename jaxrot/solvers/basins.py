"""Whether a climb is bound for a maximum that another has reached, and so need not go on."""

from jax import Array

from jaxrot.dialect import ops, xp
from jaxrot.geometry import Point
from jaxrot.geometry.algebra import adjoint, identity_like, inner
from jaxrot.solvers.base import Move

_NEAR = 0.1  # radians
_AGREEMENT = 0.25  # of the gain that is left


def has_joined(move: Move, step: Array, peak: Point, value: Array) -> Array:
    """The maximum is near, in some order and signs, and the way there is a parabola's top.

    The second holds only if the criterion is the same in that order, and nothing lies between.
    `step` is the solver's next, and `value` is in the climb's unit.
    """
    geometry, left = move.geometry, value - move.value

    def on_its_slope() -> Array:
        overlap = geometry.algebra.product(adjoint(move.point.rotation), peak.rotation)
        if move.point.phi is not None:
            overlap = geometry.algebra.product(move.point.phi, overlap)
        order = xp.where(xp.abs(overlap) > 0.5, xp.sign(overlap), 0)
        way = geometry.algebra.product(overlap, adjoint(order)) - identity_like(overlap)
        parabola = inner(move.gradient, geometry.tangent(way)) / 2
        return (xp.max(xp.abs(way)) < _NEAR) & (xp.abs(parabola - left) < _AGREEMENT * left)

    likely = (
        (left > 0) & (left < inner(move.gradient, step)) & (left < _NEAR**2 * move.metric.scale)
    )
    return ops.cond(likely, on_its_slope, lambda: xp.array(False))
