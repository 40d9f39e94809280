"""From a finished search to the result for one matrix."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxrot.engine.arrange import arrange
from jaxrot.engine.plan import Optima, Outcome, Plan, Shared
from jaxrot.engine.problem import Problem, call, objective
from jaxrot.engine.search import ENDLESS, Tally, matches, search
from jaxrot.geometry import Oblique, Point
from jaxrot.geometry.algebra import diagonal, identity_like
from jaxrot.precision import precision
from jaxrot.solvers.loop import RUNNING
from jaxrot.status import Status
from jaxrot.trees import choose, put, take, zeros

_MOST_INFLATION = 1e4  # about the squared condition number


def solve(plan: Plan, shared: Shared, problem: Problem, fuel: Array = ENDLESS) -> Outcome:
    return finish(plan, shared, problem, search(plan, shared, problem, fuel))


def finish(plan: Plan, shared: Shared, problem: Problem, tally: Tally) -> Outcome:
    best, limits = tally.best, precision(problem.matrix.dtype)
    (point, value), found = _present_all(plan, shared, problem, tally)

    status = best.status
    if plan.sequel is not None:
        sound = ~Oblique().collapsed(point) & jnp.isfinite(point.rotation).all()
        status = jnp.where(sound, status, Status.COLLAPSED)
        point = choose(sound, point, Oblique().point(best.point.rotation))
    elif plan.wary and plan.oblique:
        doubtful = (status == Status.CONVERGED) & _is_ill_conditioned(plan, problem.judged)
        status = jnp.where(doubtful, Status.STALLED, status)
    # Derivatives that underflow look like those of a constant criterion.
    faint = jnp.sum(jnp.abs(problem.judged)) / problem.judged.size
    vanished = best.scale < limits.tiny / limits.epsilon
    vanished &= (faint > 0) & (faint < limits.tiny ** (1 / 10)) & (not plan.closed_form)
    status = jnp.where(vanished, Status.NOT_FINITE, status)
    status = jnp.where(best.status == RUNNING, RUNNING, status)
    status = jnp.where(problem.valid, status, Status.INVALID_INPUT).astype(jnp.int32)

    loadings = plan.algebra.product(point.rotation.T, problem.matrix).T * problem.matrix_factor
    phi = identity_like(point.rotation) if point.phi is None else point.phi
    loadings, rotation, phi, value = jax.tree.map(
        lambda field: jnp.where(status >= Status.NOT_FINITE, jnp.nan, field),
        (loadings, point.rotation, phi, value),
    )
    return Outcome(
        loadings=loadings,
        rotation=rotation,
        phi=phi,
        value=value,
        status=status,
        steps=jnp.maximum(best.steps, 0),
        evaluations=tally.evaluations,
        n_starts=tally.n_starts,
        hits=jnp.sum(jnp.where(matches(tally, best), tally.hits, 0), dtype=jnp.int32),
        n_optima=tally.n_optima,
        found=found,
        history=best.history,
    )


def _is_ill_conditioned(plan: Plan, matrix: Array) -> Array:
    """Then an oblique climb has soft directions that it may never have tried."""
    gram = plan.algebra.cross(matrix, matrix)
    total = jnp.sum(diagonal(gram))
    inflation = diagonal(plan.algebra.invert(gram * (1 / total)))
    return (total > 0) & ~(jnp.sum(jnp.abs(inflation)) < _MOST_INFLATION * len(gram))


def _present_all(
    plan: Plan, shared: Shared, problem: Problem, tally: Tally
) -> tuple[tuple[Point, Array], Optima | None]:
    """Present the best run, then the optima from the highest down, in one compiled loop."""
    best, goal = tally.best, objective(plan, shared, problem)
    limits = precision(best.value.dtype)
    margins = (
        best.margin(limits.better),
        best.scale * limits.promised / 4 if plan.examined else None,
    )

    def present(point: Point, value: Array, is_best: Array | bool) -> tuple[Point, Array]:
        true_value = value
        if plan.rescale:
            true_value = lax.cond(
                problem.judged_factor == 1,
                lambda: value,
                lambda: goal.criterion(goal.loadings(point) * problem.judged_factor, point.phi),
            )
        if plan.sequel is not None:
            point = fit_sequel(plan, shared, problem, point)
            value = goal.value(point)
        like = None
        if not plan.sort:
            # A climb from the first start keeps its columns; any other is made to resemble it.
            like = choose(is_best & tally.from_first, point.rotation, problem.start.rotation)
        return arrange(goal, problem.matrix, point, value, margins, like), true_value

    if tally.points is None:
        return present(best.point, best.value, True), None

    def fill(place: Array, carried: tuple[tuple, Array]) -> tuple[tuple, Array]:
        table, values = carried
        source = jnp.argmax(values)
        other: Any = take(tally.points, source), values[source]
        is_best = (place == 0) | (not plan.sort) & (place == 1) & (best.status == Status.CONVERGED)
        point, value = choose(is_best, (best.point, best.value), other)
        entry = present(point, value, is_best)
        used = (place > 0) & (jnp.arange(len(values)) == source)
        return put(table, place, (entry, tally.hits[source])), jnp.where(used, -jnp.inf, values)

    shape = Point(best.point.rotation, best.point.rotation if plan.oblique else None)
    blank = zeros(((shape, best.value), tally.n_optima), 1 + plan.optima)
    values = jnp.where(tally.hits > 0, tally.values, -jnp.inf)
    count = 1 + jnp.minimum(tally.n_optima, plan.optima)
    (points, values), hits = lax.fori_loop(0, count, fill, (blank, values))[0]
    return take((points, values), 0), Optima(points.rotation[1:], values[1:], hits[1:])


def fit_sequel(plan: Plan, shared: Shared, problem: Problem, point: Point) -> Point:
    """The oblique rotation whose columns fit the sequel's target by least squares."""
    assert plan.sequel is not None
    product, invert = plan.algebra.product, plan.algebra.invert
    loadings = product(point.rotation.T, problem.judged)
    target = call(plan.sequel, shared.sequel, loadings, None, problem.parameters)
    fit = product(invert(product(loadings, loadings.T)), product(loadings, target.T))
    fit = fit / jnp.sqrt(diagonal(product(fit.T, fit)))
    return Oblique.with_unit_variances(product(point.rotation, fit), invert(product(fit.T, fit)))
