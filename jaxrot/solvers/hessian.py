"""Exact second derivatives of an objective, and linear systems in them."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
from jax import Array

from jaxrot.dialect import ops, xp
from jaxrot.geometry import Point
from jaxrot.geometry.algebra import inner, squared
from jaxrot.precision import precision
from jaxrot.solvers.objective import Evaluation, Objective

Operator = Callable[[Array], Array]


class Hessian(NamedTuple):
    """Of the negated criterion at one point, in multiples of a unit. It is never formed."""

    product: Operator
    secant: Operator  # the drop in the gradient over a short step, by evaluating it there
    persists: Operator  # whether some loading's slope is all but the same after such a step
    rounding: Array  # in each element of the gradient


def hessian_at(objective: Objective, here: Evaluation, unit: Array) -> Hessian:
    geometry, point, limits = objective.geometry, here.point, precision(unit.dtype)
    algebra, place = geometry.algebra, (here.loadings, point.phi)
    per_unit = 1 / unit

    def effect(step: Array) -> tuple[Point, Any]:
        change = geometry.change(point, geometry.tangent(step))
        return change, (algebra.product(change.rotation.T, here.loadings), change.phi)

    def response(change_of_slopes: Callable[[Any], Any], step: Array) -> Array:
        change, moved = effect(step)
        of_loadings, of_phi = change_of_slopes(moved)
        moment = algebra.cross(here.loadings.conj(), of_loadings.conj())
        moment += geometry.bending(point, here.moment, here.phi_slopes, change.rotation)
        return -geometry.gradient(point, moment, of_phi if objective.uses_phi else None) * per_unit

    def difference(moved: Any) -> Any:
        slopes: Any = objective.criterion.with_slopes(jax.tree.map(xp.add, place, moved))[1]
        of_loadings, of_phi = slopes
        return of_loadings - here.slopes.conj(), (
            of_phi - here.phi_slopes if objective.uses_phi else None
        )

    def secant(step: Array) -> Array:
        return response(difference, step)

    def persists(step: Array) -> Array:
        moved = effect(step)[1]
        steady = xp.abs(difference(moved)[0]) < 0.01 * xp.abs(here.slopes)
        return xp.any(steady & (moved[0] != 0))

    def central_difference(step: Array) -> Array:
        short = limits.epsilon ** (1 / 3) / (xp.max(xp.abs(step)) + limits.tiny**0.5)
        return (secant(short * step) - secant(-short * step)) / (2 * short)

    product: Operator = central_difference
    if objective.twice_differentiable:
        product = partial(response, objective.criterion.curvature(place))
    return Hessian(product, secant, persists, _rounding(here, per_unit))


def _rounding(here: Evaluation, per_unit: Array) -> Array:
    """A unit in the last place of the terms that are summed to give each element."""
    limits = precision(per_unit.dtype)
    lengths = xp.sqrt(xp.sum(squared(here.loadings), axis=1))
    longest = xp.max(lengths) + limits.tiny
    forces = xp.sqrt(xp.sum(squared(here.slopes * (longest * per_unit)), axis=1))
    lengths = lengths / longest
    terms = (lengths[:, None] * forces + forces[:, None] * lengths) / 2
    if here.point.phi is not None:
        terms += xp.abs(here.point.phi) * (lengths * forces)[:, None]
    if here.phi_slopes is not None:
        terms += xp.max(xp.abs(here.phi_slopes)) * per_unit
    return limits.epsilon * terms + limits.tiny**0.4


class Solution(NamedTuple):
    step: Array
    residual: Array
    inside: Array  # it curved downwards all the way, and stayed within the radius
    solved: Array  # inside, and as accurate as was asked
    direction: Array  # the last one tried
    curvature: Array  # <direction, H direction>
    products: Array


def truncated_solve(
    product: Operator,
    precondition: Operator,
    right: Array,
    radius: Array | float,
    enough: Callable[[Array], Array],
) -> Solution:
    """Conjugate gradients, cut off at the radius (Steihaug 1983).

    They go on until each element of the residual is within `enough(step)`. So the
    preconditioner affects the time taken, but not the accuracy.
    """
    # Exact arithmetic would need one product for each coordinate; stiffness costs several.
    most, tiny = 20 + 4 * right.size, precision(right.dtype).tiny

    def small(step: Array, residual: Array) -> Array:
        return xp.all(xp.abs(residual) <= enough(step))

    def unfinished(carried: tuple[Solution, Array]) -> Array:
        return carried[0].inside & ~carried[0].solved & (carried[0].products < most)

    def improve(carried: tuple[Solution, Array]) -> tuple[Solution, Array]:
        (step, residual, _, _, direction, _, products), weight = carried
        guide = precondition(residual)
        new_weight = inner(residual, guide)
        direction = guide + new_weight / weight * direction
        # Of unit length, so that neither a stiff nor a soft direction leaves the range.
        length = xp.max(xp.abs(direction)) + tiny
        direction = direction * (1 / length)
        image = product(direction)
        curvature = inner(direction, image)
        along, square = inner(step, direction), inner(direction, direction)
        to_edge = (xp.sqrt(along**2 + square * (radius**2 - inner(step, step))) - along) / square
        to_peak = new_weight / length / curvature
        inside = (curvature > 0) & (curvature < xp.inf) & (to_peak < to_edge)
        rate = xp.where(inside, to_peak, to_edge)
        step, residual = step + rate * direction, residual - rate * image
        solved = inside & small(step, residual)
        solution = Solution(step, residual, inside, solved, direction, curvature, products + 1)
        return solution, new_weight / length

    blank, one = xp.zeros_like(right), xp.ones((), right.real.dtype)
    start = Solution(blank, right, xp.array(True), small(blank, right), blank, one, xp.int32(0))
    return ops.while_loop(unfinished, improve, (start, one))[0]


def newton_accuracy(hessian: Hessian, gradient: Array) -> Callable[[Array], Array]:
    """How closely to solve for a Newton step: the shorter it is, the better the quadratic."""
    steepest, limits = xp.max(xp.abs(gradient)), precision(gradient.dtype)

    def enough(step: Array) -> Array:
        share = limits.epsilon**-0.15 * xp.max(xp.abs(step))
        return 2 * hessian.rounding + steepest * xp.minimum(share, 0.03)

    return enough
