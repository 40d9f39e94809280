"""The climbs on all rows of a huge matrix."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from jaxrot.backends.cpu.overlap import overlapped
from jaxrot.dialect import in_numpy, xp
from jaxrot.geometry import Orthogonal, Point
from jaxrot.runtime import threads
from jaxrot.search import climbing
from jaxrot.search.plan import Outcome, Plan, Shared
from jaxrot.search.problem import Problem, objective
from jaxrot.search.tally import Tally, record
from jaxrot.solvers.diagnostics import Run
from jaxrot.status import Status
from jaxrot.trees import take

_MOST_LEAPS, _LEAST_GAIN = 30, 1e-3
_MOST_SAMPLING_ERROR = 0.1  # radians
_MOST_POLISHING = 100  # evaluations; a climb that takes more did not start beside its maximum


def from_starts(plan: Plan, shared: Shared, problem: Problem, tally: Tally | None = None) -> Tally:
    """The threads share the rows for the first start, and then the starts, if those are enough."""
    rows: Any = problem.rows

    def attempt(own: Problem, index: int, best: Run) -> Run:
        start, leaps = climbing.start_point(plan, shared, own, xp.int32(index)), 0
        if shared.limits.sampled_starts and plan.geometry == Orthogonal(plan.algebra):
            start, leaps = _leap(plan, shared, own, start)
        run = _climb(plan, shared, own, best, start, True)
        return run._replace(evaluations=run.evaluations + leaps)

    def apart(index: int, best: Run) -> Run:
        with in_numpy(), threads.team() as team:
            return attempt(problem._replace(rows=rows.led_by(team)), index, best)

    note = partial(record, plan, shared)
    if tally is None:
        tally = climbing.blank_tally(plan, shared, problem)
        tally = note(tally, attempt(problem, 0, tally.best))
    abreast = int(np.clip(shared.limits.fewest_starts // 2, 1, threads.budget()))
    return overlapped(apart, note, tally, int(shared.limits.most_starts), abreast)


def from_sample(
    plan: Plan, shared: Shared, problem: Problem, sampled: Outcome, persist: bool
) -> Tally | None:
    """From the sample's best optima, each of which stands for all the starts that led to it.

    That holds only while they prove to be beside the matrix's own, which they are not where some
    factors are mere noise. Then each counts as one start of an ordinary search, if we `persist`.
    """
    assert sampled.found is not None
    blank = climbing.blank_tally(plan, shared, problem)
    by_sample = singly = blank._replace(evaluations=sampled.evaluations)
    rotations, _, hits = take(sampled.found, slice(int(shared.limits.most_starts)))
    searching = shared.limits.most_starts > 1
    faithful = sampled.status == Status.CONVERGED and (hits[0] > 1 or not searching)
    for rotation, count in zip(rotations[hits > 0], hits, strict=False):
        if not (faithful or persist and singly.unfinished):
            break
        start, fuel = plan.geometry.nearest(rotation), _MOST_POLISHING
        fuel = climbing.ENDLESS if persist or not searching else fuel
        run = _climb(plan, shared, problem, singly.best, start, False, fuel)
        # In each row all but the largest entry are turns, whatever the order of the columns.
        turns = np.sort(np.abs(np.linalg.solve(rotation, run.point.rotation)))[:, :-1]
        beside = turns.max(initial=0) < _MOST_SAMPLING_ERROR or not searching
        faithful &= beside and run.status == Status.CONVERGED
        singly = record(plan, shared, singly, run)
        for _ in range(count):
            by_sample = record(plan, shared, by_sample, run)
    if faithful:
        tally = by_sample._replace(n_starts=sampled.n_starts, evaluations=singly.evaluations)
    elif persist:
        tally = from_starts(plan, shared, problem, singly)
    else:
        return None
    return tally._replace(from_first=xp.array(False))


def _leap(plan: Plan, shared: Shared, problem: Problem, start: Point) -> tuple[Point, int]:
    """Go to the maximum of the criterion's tangent plane, for as long as that is far and higher.

    For a convex criterion it always is (Jennrich 2001), and with many factors it crosses the
    first stretch in half the evaluations, without a model. Also gives their number.
    """
    goal = objective(plan, shared, problem)
    rows: Any = problem.rows
    with rows.sketching():
        here, count = goal.evaluate(start), 1
        while count < _MOST_LEAPS and np.isfinite(np.asarray(here.moment)).all():
            further = plan.geometry.nearest(here.point.rotation @ here.moment)
            there, count = goal.evaluate(further), count + 1
            if not there.value > here.value + _LEAST_GAIN * here.size:
                return there.point if there.value > here.value else here.point, count
            here = there
    return here.point, count


def _climb(
    plan: Plan,
    shared: Shared,
    problem: Problem,
    best: Run,
    start: Point,
    nudged: bool,
    fuel: Any = climbing.ENDLESS,
) -> Run:
    way = climbing.ascent(plan, shared, problem, best)
    way = replace(way, climb=replace(way.climb, nudged=nudged))
    run = way.end(way.proceed(way.begin(start), start, fuel))
    rows: Any = problem.rows
    # Values are compared to the last digits: with other runs, and after sorting the columns.
    return run._replace(value=way.climb.objective.value(run.point)) if rows.rough else run
