"""The search over starts for one matrix: climb from each, until the tally says stop."""

from typing import Any

import numpy as np
from jax import Array

from jaxrot.dialect import ops, xp
from jaxrot.geometry import Point
from jaxrot.search.plan import Plan, Shared
from jaxrot.search.problem import Problem, objective
from jaxrot.search.tally import Tally, record
from jaxrot.solvers.ascent import Ascent, Course
from jaxrot.solvers.diagnostics import Run
from jaxrot.solvers.loop import Climb
from jaxrot.solvers.stopping import Stopping
from jaxrot.status import Status
from jaxrot.trees import choose, take, zeros

ENDLESS: Any = np.int32(2**31 - 1)


def search(plan: Plan, shared: Shared, problem: Problem, fuel: Array = ENDLESS) -> Tally:
    """One start after another."""

    def attempt(tally: Tally) -> Tally:
        left = fuel - tally.evaluations
        return record(
            plan, shared, tally, climb(plan, shared, problem, tally.n_starts, left, tally.best)
        )

    blank = blank_tally(plan, shared, problem)
    return ops.while_loop(lambda tally: tally.unfinished, attempt, blank)


def ascent(plan: Plan, shared: Shared, problem: Problem, best: Run | None = None) -> Ascent:
    limits = shared.limits
    tolerance, steps = limits.tolerance.astype(problem.judged.real.dtype), _most_steps(plan, shared)
    stopping = Stopping(tolerance, steps, wary=plan.wary)
    climb = Climb(objective(plan, shared, problem), plan.solver, stopping, plan.history_length)
    return Ascent(
        climb, plan.examined, 2 if plan.fallback else 100, best if len(shared.starts) > 1 else None
    )


def _most_steps(plan: Plan, shared: Shared) -> Array:
    """With a fallback at hand, a climb that has taken twenty times as long as usual gives up."""
    steps = shared.limits.steps.astype(xp.int32)
    usual = (20 + plan.loadings.shape[1]) * (1 if plan.geometry.modelled else 10)
    return xp.minimum(steps, 20 * usual) if plan.fallback else steps


def start_point(plan: Plan, shared: Shared, problem: Problem, index: Array) -> Point:
    start = plan.geometry.point(shared.starts[index])
    if problem.leads is not None:
        # Leads take turns with random starts, which find what the pilot missed.
        leads = (index % 2 == 1) & (index // 2 < len(problem.leads.rotation))
        start = choose(leads, take(problem.leads, xp.where(leads, index // 2, 0)), start)
    return choose(index == 0, problem.start, start)


def climb(
    plan: Plan, shared: Shared, problem: Problem, index: Array, fuel: Array, best: Run | None = None
) -> Run:
    """The status is still `RUNNING` if the fuel, in evaluations, runs out."""
    way, start = ascent(plan, shared, problem, best), start_point(plan, shared, problem, index)
    if not plan.closed_form:
        return way.end(way.proceed(way.begin(start), start, fuel))
    value, zero = way.climb.objective.value(start), xp.int32(0)
    status = xp.where(xp.isnan(value), Status.NOT_FINITE, Status.CONVERGED).astype(xp.int32)
    return Run(start, value, xp.abs(value), status, zero, zero + 1, None)


def go_on(
    plan: Plan,
    shared: Shared,
    problem: Problem,
    index: Array,
    course: Course,
    fuel: Array,
    best: Run,
) -> tuple[Course, Run]:
    """As `climb`, from where that paused. A course without evaluations has not begun."""
    way, start = ascent(plan, shared, problem, best), start_point(plan, shared, problem, index)
    course = choose(course.state.log.evaluations == 0, way.begin(start), course)
    course = way.proceed(course, start, fuel)
    return course, way.end(course)


def blank_course(plan: Plan, shared: Shared, problem: Problem) -> Course:
    return ascent(plan, shared, problem).begin(problem.start)


def blank_tally(plan: Plan, shared: Shared, problem: Problem) -> Tally:
    run, count = blank_course(plan, shared, problem).state.run, xp.int32(0)
    places = len(shared.starts)
    return Tally(
        best=run,
        from_first=xp.array(True),
        values=xp.full(places, xp.nan, run.value.dtype),
        hits=xp.zeros(places, xp.int32),
        points=zeros(run.point, places) if plan.optima else None,
        n_optima=count,
        n_starts=count,
        evaluations=count,
        unfinished=problem.valid,
    )
