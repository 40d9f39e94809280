"""The climbs on all rows of a huge matrix."""

from dataclasses import replace
from typing import Any

import numpy as np

from jaxrot.dialect import xp
from jaxrot.geometry import Orthogonal, Point
from jaxrot.search import climbing
from jaxrot.search.plan import Outcome, Plan, Shared
from jaxrot.search.problem import Problem, objective
from jaxrot.search.tally import Tally, record
from jaxrot.solvers.diagnostics import Run
from jaxrot.trees import take

_MOST_LEAPS, _LEAST_GAIN = 30, 1e-3


def from_starts(plan: Plan, shared: Shared, problem: Problem) -> Tally:
    tally = climbing.blank_tally(plan, shared, problem)
    while tally.unfinished:
        start = climbing.start_point(plan, shared, problem, tally.n_starts)
        leaps = 0
        if shared.limits.sampled_starts and plan.geometry == Orthogonal(plan.algebra):
            start, leaps = _leap(plan, shared, problem, start)
        run = _climb(plan, shared, problem, tally, start, True)
        tally = record(plan, shared, tally, run._replace(evaluations=run.evaluations + leaps))
    return tally


def from_sample(plan: Plan, shared: Shared, problem: Problem, sampled: Outcome) -> Tally | None:
    """From the sample's best optima, each for all the starts that led to it. None if all fail."""
    assert sampled.found is not None
    tally = climbing.blank_tally(plan, shared, problem)
    rotations, _, hits = take(sampled.found, slice(int(shared.limits.most_starts)))
    for rotation, count in zip(rotations[hits > 0], hits, strict=False):
        run = _climb(plan, shared, problem, tally, plan.geometry.nearest(rotation), False)
        for _ in range(count):
            tally = record(plan, shared, tally, run)
            run = run._replace(evaluations=0 * run.evaluations)
    if not tally.n_optima:
        return None
    spent = tally.evaluations + sampled.evaluations
    return tally._replace(from_first=xp.array(False), n_starts=sampled.n_starts, evaluations=spent)


def _leap(plan: Plan, shared: Shared, problem: Problem, start: Point) -> tuple[Point, int]:
    """Go to the maximum of the criterion's tangent plane, for as long as that is far and higher.

    For a convex criterion it always is (Jennrich 2001), and with many factors it crosses the
    first stretch in half the evaluations, without a model. Also gives their number.
    """
    goal = objective(plan, shared, problem)
    rows: Any = problem.rows
    with rows.sketching():
        here, count = goal.evaluate(start), 1
        while count < _MOST_LEAPS and np.isfinite(here.moment).all():
            further = plan.geometry.nearest(here.point.rotation @ here.moment)
            there, count = goal.evaluate(further), count + 1
            if not there.value > here.value + _LEAST_GAIN * here.size:
                return there.point if there.value > here.value else here.point, count
            here = there
    return here.point, count


def _climb(
    plan: Plan, shared: Shared, problem: Problem, tally: Tally, start: Point, nudged: bool
) -> Run:
    way = climbing.ascent(plan, shared, problem, tally.best)
    way = replace(way, climb=replace(way.climb, nudged=nudged))
    run = way.end(way.proceed(way.begin(start), start, climbing.ENDLESS))
    rows: Any = problem.rows
    # Values are compared to the last digits: with other runs, and after sorting the columns.
    return run._replace(value=way.climb.objective.value(run.point)) if rows.rough else run
