"""The derivative of an optimum, from the condition that its gradient stays zero."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrot.geometry import Point
from jaxrot.geometry.algebra import generic, inner
from jaxrot.precision import precision
from jaxrot.search.inverse import Inverse
from jaxrot.search.plan import Answer, Item, Outcome, Plan, Shared
from jaxrot.search.problem import Problem, objective, prepare
from jaxrot.solvers.hessian import hessian_at
from jaxrot.solvers.metric import measure
from jaxrot.solvers.objective import Objective
from jaxrot.status import Status
from jaxrot.trees import choose
from jaxrot.tuning import most_dense_columns

Rebuild = Callable[[Any], tuple[Shared, Item]]  # from the inputs that vary to all of them

_MOST_LOST = 5e-4  # of a probe; behind a stiff penalty the derivative erred by 60 times that share


def implicit_tangent(
    plan: Plan, rebuild: Rebuild, inputs: Any, tangents: Any, outcome: Outcome, many: bool = False
) -> tuple[Answer, Array]:
    """For one matrix: the tangent, and whether it holds. It does not at a kink.

    `many`: the caller maps this over many tangents.
    """
    plan, geometry = replace(plan, anchor=None), plan.geometry
    converged = outcome.status == Status.CONVERGED
    identity = geometry.identity(len(outcome.rotation), outcome.rotation.dtype)
    point = choose(
        converged, Point(outcome.rotation, None if identity.phi is None else outcome.phi), identity
    )

    def posed(inputs: Any) -> tuple[Problem, Objective]:
        shared, item = rebuild(inputs)
        problem = prepare(plan, shared, item._replace(init=None, pilot=None))
        return problem, objective(plan, shared, problem)

    def gradient(point: Point, inputs: Any) -> Array:
        return posed(inputs)[1].evaluate(point).gradient

    def answer(point: Point, inputs: Any) -> Answer:
        problem, goal = posed(inputs)
        value = goal.criterion(goal.loadings(point) * problem.judged_factor, point.phi)
        loadings = jnp.matmul(problem.matrix.T, point.rotation, precision="highest")
        loadings *= problem.matrix_factor
        phi = identity.rotation if point.phi is None else point.phi
        return Answer(loadings, point.rotation, phi, value)

    _, bend = jax.linearize(lambda there: gradient(there, inputs), point)

    def hessian(step: Array) -> Array:
        return -bend(geometry.velocity(point, geometry.tangent(step)))

    goal = posed(lax.stop_gradient(inputs))[1]
    may_kink = plan.examined or plan.solver.finds_kinks
    survey = _survey(goal, lax.stop_gradient(point), may_kink)
    inverse = Inverse(geometry, hessian, survey.curvature, survey.slack)
    # What the solver cannot recover must be flat, and not merely too soft for the precision.
    probe = geometry.tangent(jnp.asarray(generic(point.rotation)))
    few = 1 < len(probe) <= most_dense_columns(many)
    solve, lost = inverse.whole(probe) if few else inverse.iterative(probe)
    holds = (
        converged & survey.smooth & ((jnp.max(jnp.abs(lost)) < _MOST_LOST) | survey.is_flat(lost))
    )
    # Masked on the way in too, so that in reverse mode no NaN gets out to a shared input.
    tangents = jax.tree.map(lambda each: jnp.where(holds, each, 0), tangents)
    push = jax.jvp(lambda given: gradient(point, given), (inputs,), (tangents,))[1]
    step = geometry.tangent(solve(push))
    return jax.jvp(answer, (point, inputs), (geometry.velocity(point, step), tangents))[1], holds


class _Survey(NamedTuple):
    curvature: Array  # a positive estimate of the Hessian's diagonal
    slack: Array  # the share of it that is lost in rounding, or in the distance left
    smooth: Array
    is_flat: Callable[[Array], Array]  # along a direction


def _survey(goal: Objective, point: Point, may_kink: bool) -> _Survey:
    here, limits = goal.evaluate(point), precision(point.rotation.dtype)
    probe = goal.geometry.tangent(jnp.asarray(generic(point.rotation)))
    unit = jnp.where(here.size > limits.tiny, here.size, 1)
    hessian = hessian_at(goal, here, unit)
    bent, gradient = hessian.product(probe), here.gradient / unit
    scale = 1 + jnp.max(jnp.abs(bent))
    curvature = jnp.minimum(measure(goal, here, gradient, unit, scale).curvature, scale)
    # A model that is far too low would make other directions look flat.
    curvature += limits.epsilon**-0.5 * hessian.rounding + 1e3 * jnp.abs(gradient)
    curvature += 100 * (jnp.max(jnp.abs(gradient)) + jnp.max(hessian.rounding))
    slack = jnp.max(jnp.abs(gradient) / curvature)

    smooth = jnp.max(jnp.abs(gradient)) < limits.tolerance**0.5 * scale
    if may_kink:
        short = 10 * limits.promised
        across = hessian.secant(short * probe) - hessian.secant(-short * probe)
        allowed = limits.epsilon**0.2 * short * scale + 64 * jnp.max(hessian.rounding)
        smooth &= jnp.max(jnp.abs(across - 2 * short * bent)) <= allowed

    def is_flat(direction: Array) -> Array:
        faint = 1e3 * jnp.max(hessian.rounding) + jnp.minimum(8 * jnp.max(jnp.abs(gradient)), 0.01)
        bend = inner(direction, hessian.product(direction))
        return jnp.abs(bend) <= faint * inner(direction, direction)

    return _Survey(curvature * unit, slack, smooth, is_flat)
