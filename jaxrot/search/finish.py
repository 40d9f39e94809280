"""From a finished search to the result for one matrix."""

from functools import partial
from typing import Any

import jax
from jax import Array

from jaxrot.dialect import ops, xp
from jaxrot.geometry import Point
from jaxrot.geometry.algebra import diagonal, identity_like
from jaxrot.precision import precision
from jaxrot.search.arrange import arrange, column_sizes
from jaxrot.search.climbing import ENDLESS, search
from jaxrot.search.plan import Optima, Outcome, Plan, Shared
from jaxrot.search.problem import Problem, objective
from jaxrot.search.tally import Tally, matches
from jaxrot.solvers.diagnostics import RUNNING
from jaxrot.staging.inspection import has_kinks
from jaxrot.status import Status, has_no_result
from jaxrot.trees import choose, put, take, zeros

_MOST_INFLATION = 1e4  # about the squared condition number
_MOST_SCREENED = 50  # times that of equal columns; the model first failed at 1,000 times


def solve(plan: Plan, shared: Shared, problem: Problem, fuel: Array = ENDLESS) -> Outcome:
    return finish(plan, shared, problem, search(plan, shared, problem, fuel))


def finish(plan: Plan, shared: Shared, problem: Problem, tally: Tally) -> Outcome:
    best, limits = tally.best, precision(problem.matrix.dtype)
    (point, value), found = _present_all(plan, shared, problem, tally)

    status = best.status
    if plan.screened or plan.wary and plan.geometry.correlated:
        doubtful = (status == Status.CONVERGED) & _is_ill_conditioned(plan, problem.judged)
        status = xp.where(doubtful, Status.STALLED, status)
    # Derivatives that underflow look like those of a constant criterion.
    faint = xp.sum(xp.abs(problem.judged)) / problem.judged.size
    vanished = best.scale < limits.tiny / limits.epsilon
    vanished &= (faint > 0) & (faint < limits.tiny ** (1 / 10)) & (not plan.closed_form)
    status = xp.where(vanished, Status.NOT_FINITE, status)
    status = xp.where(best.status == RUNNING, RUNNING, status)
    status = xp.where(problem.valid, status, Status.INVALID_INPUT).astype(xp.int32)

    loadings = plan.algebra.product(point.rotation.T, problem.matrix).T * problem.matrix_factor
    phi = identity_like(point.rotation) if point.phi is None else point.phi
    loadings, rotation, phi, value = jax.tree.map(
        lambda field: xp.where(has_no_result(status), xp.nan, field),
        (loadings, point.rotation, phi, value),
    )
    outcome = Outcome(
        loadings=loadings,
        rotation=rotation,
        phi=phi,
        value=value,
        status=status,
        steps=xp.maximum(best.steps, 0),
        evaluations=tally.evaluations,
        n_starts=tally.n_starts,
        hits=xp.sum(xp.where(matches(tally, best), tally.hits, 0), dtype=xp.int32),
        n_optima=tally.n_optima,
        found=found,
        history=best.history,
    )
    return plan.second_stage(plan, shared, problem, outcome) if plan.second_stage else outcome


def _is_ill_conditioned(plan: Plan, matrix: Array) -> Array:
    """Then a climb has soft directions that it may never have tried."""
    gram = plan.algebra.cross(matrix, matrix)
    total = xp.sum(diagonal(gram))
    inflation = diagonal(plan.algebra.invert(gram * (1 / total)))
    most = min(_MOST_SCREENED * len(gram), _MOST_INFLATION) if plan.screened else _MOST_INFLATION
    return (total > 0) & ~(xp.sum(xp.abs(inflation)) < most * len(gram))


def _present_all(
    plan: Plan, shared: Shared, problem: Problem, tally: Tally
) -> tuple[tuple[Point, Array], Optima | None]:
    """Present the best run, then the optima from the highest down, in one compiled loop."""
    best, goal = tally.best, objective(plan, shared, problem)
    held = partial(column_sizes, plan.geometry, problem.matrix)
    sizes: Any = held if problem.rows is None else problem.rows.sizes
    limits = precision(best.value.dtype)
    margins = (
        best.margin(limits.better),
        best.scale * limits.promised / 4 if plan.examined else None,
    )
    kinked = plan.solver.finds_kinks or has_kinks(plan.criterion)

    def present(point: Point, value: Array, is_best: Array | bool) -> tuple[Point, Array]:
        true_value = value
        if plan.rescale:
            true_value = ops.cond(
                problem.judged_factor == 1,
                lambda: value,
                lambda: goal.criterion(goal.loadings(point) * problem.judged_factor, point.phi),
            )
        like = None
        if not plan.sort:
            # A climb from the first start keeps its columns; any other is made to resemble it.
            like = choose(is_best & tally.from_first, point.rotation, problem.start.rotation)
        return arrange(goal, sizes, point, value, margins, like, kinked), true_value

    if tally.points is None:
        return present(best.point, best.value, True), None

    def fill(place: Array, carried: tuple[tuple, Array]) -> tuple[tuple, Array]:
        table, values = carried
        source = xp.argmax(values)
        other: Any = take(tally.points, source), values[source]
        is_best = (place == 0) | (not plan.sort) & (place == 1) & (best.status == Status.CONVERGED)
        point, value = choose(is_best, (best.point, best.value), other)
        entry = present(point, value, is_best)
        used = (place > 0) & (xp.arange(len(values)) == source)
        return put(table, place, (entry, tally.hits[source])), xp.where(used, -xp.inf, values)

    blank = zeros(((best.point, best.value), tally.n_optima), 1 + plan.optima)
    values = xp.where(tally.hits > 0, tally.values, -xp.inf)
    count = 1 + xp.minimum(tally.n_optima, plan.optima)
    (points, values), hits = ops.fori_loop(0, count, fill, (blank, values))[0]
    return take((points, values), 0), Optima(points.rotation[1:], values[1:], hits[1:])
