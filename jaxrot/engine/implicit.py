"""The derivative of a rotation, from the condition that its gradient stays zero."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.sparse.linalg import cg

from jaxrot.engine.finish import fit_sequel
from jaxrot.engine.plan import Item, Outcome, Plan, Shared
from jaxrot.engine.problem import objective, prepare
from jaxrot.geometry import Point
from jaxrot.precision import precision
from jaxrot.solvers.metric import measure
from jaxrot.status import Status
from jaxrot.trees import choose

Inputs = tuple[Shared, Item]
_MOST_DENSE_COLUMNS = 12  # the Hessian has m^4 entries


def outcome_tangent(
    plan: Plan, inputs: Inputs, tangents: Inputs, optimum: Outcome, outcome: Outcome
) -> Outcome:
    """For one matrix. `optimum` differs from `outcome` only if there is a sequel.

    The tangent is zero for a matrix that did not converge, so that it cannot spoil the gradient
    of a shared parameter, and NaN at a kink, where the Hessian does not hold the answer.
    """
    if jnp.iscomplexobj(outcome.loadings):
        raise TypeError("the rotation of complex loadings cannot be differentiated")
    plan, geometry = replace(plan, anchor=None), plan.geometry
    converged = outcome.status == Status.CONVERGED
    identity = geometry.point(jnp.eye(len(outcome.rotation), dtype=outcome.rotation.dtype))
    point = choose(
        converged, Point(optimum.rotation, None if identity.phi is None else optimum.phi), identity
    )

    def posed(inputs: Inputs) -> Any:
        shared, item = inputs
        problem = prepare(plan, shared, item._replace(init=None))
        return problem, objective(plan, shared, problem)

    def gradient(point: Point, inputs: Inputs) -> Array:
        return posed(inputs)[1].evaluate(point).gradient

    def results(point: Point, inputs: Inputs) -> tuple[Array, ...]:
        problem, goal = posed(inputs)
        value = goal.criterion(goal.loadings(point) * problem.judged_factor, point.phi)
        if plan.sequel is not None:
            fitted = fit_sequel(plan, inputs[0], problem, point)
            order = jnp.round(
                _chain(fitted.phi, fitted.rotation.T, jnp.nan_to_num(outcome.rotation))
            )
            point = Point(_chain(fitted.rotation, order), _chain(order.T, fitted.phi, order))
        loadings = _chain(problem.matrix.T, point.rotation) * problem.matrix_factor
        return (
            loadings,
            point.rotation,
            identity.rotation if point.phi is None else point.phi,
            value,
        )

    _, bend = jax.linearize(lambda there: gradient(there, inputs), point)
    push = jax.jvp(lambda given: gradient(point, given), (inputs,), (tangents,))[1]

    def hessian(step: Array) -> Array:
        return -bend(geometry.velocity(point, geometry.tangent(step)))

    goal = posed(lax.stop_gradient(inputs))[1]
    curvature, smooth = lax.stop_gradient(_model(goal, lax.stop_gradient(point), hessian))
    step = geometry.tangent(_solve(hessian, push, curvature))
    moved = jax.jvp(results, (point, inputs), (geometry.velocity(point, step), tangents))[1]
    factor = jnp.where(smooth | ~converged, 1, jnp.nan)
    moved = [jnp.where(converged, each * factor, 0) for each in moved]
    return Outcome(*moved, *jax.tree.map(_still, tuple(outcome[4:])))  # type: ignore[call-arg]


def _model(goal: Any, point: Point, hessian: Callable[[Array], Array]) -> tuple[Array, Array]:
    """A positive estimate of the Hessian's diagonal, and whether the gradient vanishes."""
    here, limits = goal.evaluate(point), precision(point.rotation.dtype)
    probe = jnp.triu(jnp.ones_like(point.rotation))
    unit = here.size + jnp.max(jnp.abs(hessian(probe)))
    unit = jnp.where(unit > limits.tiny, unit, 1)
    metric = measure(goal, here, here.gradient / unit, unit, jnp.ones_like(unit))
    smooth = jnp.max(jnp.abs(here.gradient)) < limits.tolerance**0.5 * unit
    return (jnp.minimum(metric.curvature, 1) + limits.tolerance) * unit, smooth


def _solve(hessian: Callable[[Array], Array], push: Array, curvature: Array) -> Array:
    """Apply the pseudo-inverse: along a flat direction the optimum is taken not to move."""
    scale, limits = lax.rsqrt(curvature), precision(push.dtype)
    flat = 10 * limits.tolerance

    def scaled(step: Array) -> Array:
        return scale * hessian(scale * step)

    if len(push) <= _MOST_DENSE_COLUMNS:
        units = jnp.eye(push.size, dtype=push.dtype).reshape(-1, *push.shape)
        matrix = jax.vmap(scaled)(units).reshape(push.size, push.size)
        inverse = jnp.linalg.pinv(jnp.nan_to_num(matrix), rtol=flat, hermitian=True)
        return scale * _chain(inverse, (scale * push).ravel()).reshape(push.shape)

    def damped(right: Array) -> Array:
        return cg(lambda step: scaled(step) + flat * step, right, tol=limits.epsilon**0.6)[0]

    # H / (H + flat)^2 is the inverse where H is not flat, and zero where it is.
    def solve(_: Any, right: Array) -> Array:
        return damped(scaled(damped(right)))

    return scale * lax.custom_linear_solve(scaled, scale * push, solve, symmetric=True)


def _chain(*matrices: Any) -> Array:
    return jnp.linalg.multi_dot(matrices, precision="highest")


def _still(leaf: Array) -> Any:
    return (
        jnp.zeros_like(leaf)
        if jnp.issubdtype(leaf.dtype, jnp.inexact)
        else np.zeros(leaf.shape, jax.dtypes.float0)
    )
