"""Whether a point is a maximum, judged by exact second derivatives alone.

A climb stops on an estimate, which a stiff penalty or a vast range of values can fool. Here two
linear systems in the Hessian decide. One gives the Newton step, which is the distance left. The
other has an arbitrary right side, and so finds the softest direction whatever the gradient hides.
"""

from typing import NamedTuple

from jax import Array

from jaxrot.dialect import ops, xp
from jaxrot.geometry import Point
from jaxrot.geometry.algebra import generic, inner
from jaxrot.precision import precision
from jaxrot.solvers.hessian import Solution, hessian_at, newton_accuracy, truncated_solve
from jaxrot.solvers.metric import measure
from jaxrot.solvers.objective import Objective
from jaxrot.trees import choose, take

_NEAR = 0.5  # radians: a longer Newton step is not trusted
_MOST_ROUNDS = 150  # at a maximum without curvature, such as that of -x^8, they converge slowly
_MOST_SETBACKS = 3


class Verdict(NamedTuple):
    point: Point
    value: Array
    scale: Array  # what counts as a large change in value, here
    confirmed: Array
    blurred: Array  # stationary, but rounding leaves the place of the maximum in doubt
    evaluations: Array  # of gradients and Hessian products, for steps that moved the point


class _Round(NamedTuple):
    verdict: Verdict
    step: Array
    going: Array
    shortest: Array
    setbacks: Array
    number: Array
    stiffest: Array  # the largest curvature met
    gentlest: Array  # and the smallest slopes


def examine(objective: Objective, point: Point, allowed: Array, wanted: Array) -> Verdict:
    """Take Newton steps from `point` until it is known to be `allowed` from a maximum, or not."""
    zero, no, count = xp.zeros_like(allowed), xp.array(False), xp.int32(0)
    blank = Verdict(point, zero, zero, no, no, count)
    still, endless = xp.zeros_like(point.rotation), zero + xp.inf
    first = _Round(blank, still, wanted, endless, count, count, zero, endless)
    return ops.while_loop(
        lambda last: last.going, lambda last: _round(objective, allowed, last), first
    ).verdict


def _round(objective: Objective, allowed: Array, last: _Round) -> _Round:
    geometry, limits = objective.geometry, precision(allowed.dtype)
    here = objective.evaluate(geometry.retract(last.verdict.point, last.step))
    # Without a step the point stays as it is, to the last bit.
    point = choose(last.number == 0, last.verdict.point, here.point)
    unit = xp.where(here.size > limits.tiny, here.size, 1)
    gradient, hessian = here.gradient * (1 / unit), hessian_at(objective, here, unit)

    # Curvature below this is lost in rounding, or changes its sign on the way to the maximum.
    faint = 16 * hessian.rounding + 8 * xp.max(xp.abs(gradient))
    model = measure(objective, here, gradient, unit, xp.ones_like(unit), xp.max(faint))
    probe = geometry.tangent(faint * generic(gradient) * len(gradient) ** 0.5)
    accuracy = newton_accuracy(hessian, gradient)

    def solve(is_probe: Array) -> Solution:
        return truncated_solve(
            hessian.product,
            lambda residual: geometry.tangent(model.precondition(residual)),
            xp.where(is_probe, probe, gradient),
            xp.where(is_probe, 2, _NEAR).astype(unit.dtype),
            lambda step: xp.where(is_probe, 0.003 * faint, accuracy(step)),
        )

    both = ops.map(solve, xp.array([False, True]))
    newton, softest = take(both, 0), take(both, 1)
    distance = objective.displacement(here, newton.step)
    doubt = objective.displacement(here, softest.step * (hessian.rounding / faint / 4))

    # Beside a barrier or a rounded kink the Newton step is short too, but the slope goes on.
    further = newton.step * (2 * allowed / xp.where(distance > 0, distance, 1))
    beyond = hessian.secant(further)
    peaked = (distance <= limits.polished) | (inner(gradient - beyond, newton.step) <= 0)

    near = newton.solved & (distance <= allowed)
    polished = newton.solved & (distance <= limits.polished)
    sharp = doubt <= xp.maximum(allowed, limits.promised / 2)
    # Along a flat direction every point is a maximum, but only rounding may hide the slope.
    flat = ~softest.inside & (
        softest.curvature >= -inner(softest.direction, faint * softest.direction)
    )
    # Terms that do not cancel are rounding, which a real step dwarfs, or else the push of a wall.
    steepest = xp.max(xp.abs(gradient))
    rounding = xp.max(xp.abs(beyond)) > 100 * steepest
    # A penalty can be so heavy that its rounding drowns slopes which are real.
    drowned = (steepest >= 0.01) & rounding & hessian.persists(further)
    flat &= (steepest < 0.01) | rounding & ~drowned
    blurred = newton.solved & softest.solved & ~sharp & (distance <= 30 * doubt)
    blurred |= polished & drowned
    stiffest, gentlest = last.stiffest, last.gentlest
    if limits.single:
        # In single precision a heavy penalty's own rounding can hide every slope. The terms of the
        # gradient then do not cancel, and the valley is so narrow that it passes for a kink.
        flat &= steepest < 0.01
        # That rounding also swells the slopes, so the curvature is held against the least of them.
        stiffest = xp.maximum(stiffest, xp.maximum(newton.curvature, softest.curvature) * unit)
        gentlest = xp.minimum(gentlest, unit)
        blurred |= last.verdict.blurred | (stiffest * limits.epsilon > 16 * gentlest)
    confirmed = near & peaked & softest.solved & sharp | polished & flat

    curvature = inner(softest.step, probe) / (inner(softest.step, softest.step) + limits.tiny)
    scale = here.size + xp.where(softest.solved, curvature * unit, 0)
    if objective.may_underflow:
        lost = (scale < limits.tiny / limits.epsilon) & (here.loadings != 0).any()
        confirmed, blurred = confirmed & ~lost, blurred | lost
    setbacks = last.setbacks + ~(distance < 0.97 * last.shortest)
    going = newton.inside & ~confirmed & ~polished & (setbacks < _MOST_SETBACKS)
    going &= last.number < _MOST_ROUNDS
    spent = xp.where(going, 1 + newton.products, 0)
    verdict = Verdict(
        point, here.value, scale, confirmed, blurred, last.verdict.evaluations + spent
    )
    shortest = xp.minimum(distance, last.shortest)
    return _Round(
        verdict, newton.step, going, shortest, setbacks, last.number + 1, stiffest, gentlest
    )
